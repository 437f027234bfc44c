"""One LangChain run, in LangChain's own environment: URL STRATEGY MESSAGES TURNS. Prints its figures as JSON.

The classes that prune their history do so only in memory, so they get the in-memory history, already pruned. The rest
get the SQL history. `vector` uses FAISS, as LangChain's guide to that class does.
"""

import json
import sys
import tempfile
import warnings
from typing import Any

from langchain_classic import memory as memories
from langchain_classic.chains import ConversationChain
from langchain_classic.memory.prompt import ENTITY_MEMORY_CONVERSATION_TEMPLATE
from langchain_community.chat_message_histories import SQLChatMessageHistory
from langchain_community.memory.kg import ConversationKGMemory
from langchain_community.vectorstores import FAISS
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from benchmarks.stack import protocol
from benchmarks.stack.protocol import TOKENS, WARM_UP, K, Stopwatch, ask_server, exchange


def build_memory(url: str, strategy: str, stored: int, folder: str) -> Any:
    background = ChatOpenAI(model=protocol.BACKGROUND_MODEL, base_url=url, api_key="none")
    past = [exchange(number) for number in range(stored // 2)]
    messages = [message for asked, said in past for message in (HumanMessage(asked), AIMessage(said))]
    summary = protocol.sentences(0, 7)
    if strategy == "vector":
        embedder = OpenAIEmbeddings(model=protocol.EMBEDDING_MODEL, dimensions=512, base_url=url, api_key="none")
        index = FAISS.from_texts([f"input: {asked}\nresponse: {said}" for asked, said in past], embedder)
        return memories.VectorStoreRetrieverMemory(retriever=index.as_retriever(search_kwargs={"k": TOKENS // 90}))
    if strategy == "summary":
        return memories.ConversationSummaryMemory(llm=background, buffer=summary)
    if strategy in ("token-buffer", "summary-buffer"):
        if strategy == "token-buffer":
            memory = memories.ConversationTokenBufferMemory(llm=background, max_token_limit=TOKENS)
        else:
            memory = memories.ConversationSummaryBufferMemory(llm=background, max_token_limit=TOKENS)
            memory.moving_summary_buffer = summary
        memory.chat_memory.add_messages(messages[-TOKENS // 40 :])
        return memory
    history = SQLChatMessageHistory(session_id="chat", connection=f"sqlite:///{folder}/history.db")
    history.add_messages(messages)
    if strategy == "window":
        return memories.ConversationBufferWindowMemory(k=K, chat_memory=history)
    if strategy == "graph":
        return ConversationKGMemory(llm=background, chat_memory=history)
    if strategy == "entity":
        return memories.ConversationEntityMemory(llm=background, chat_memory=history)
    return memories.ConversationBufferMemory(chat_memory=history)


def measure(url: str, strategy: str, stored: int, turns: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        chain = ConversationChain(
            llm=ChatOpenAI(model=protocol.REPLY_MODEL, base_url=url, api_key="none"),
            memory=build_memory(url, strategy, stored, folder),
            **({"prompt": ENTITY_MEMORY_CONVERSATION_TEMPLATE} if strategy == "entity" else {}),
        )
        for number in range(WARM_UP):
            chain.invoke({"input": exchange(stored + number)[0]})
        ask_server(url, "reset")
        watch = Stopwatch()
        for number in range(WARM_UP, WARM_UP + turns):
            asked = exchange(stored + number)[0]
            with watch.lap():
                chain.invoke({"input": asked})
    return {**watch.figures(), "waited_calls": ask_server(url, "count") / turns, "megabytes": protocol.peak_megabytes()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))))
