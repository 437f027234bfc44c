"""One peer's run, in the peers' environment: TRIAL NAME BATCH. Prints its outcome as JSON."""

import json
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from benchmarks.peers.encoder import DIMENSIONS, Encoder, Vectors
from benchmarks.peers.trial import WARM_UP, Outcome, Trial, read_lines
from benchmarks.stack.protocol import Stopwatch

Search = Callable[[str], list[int]]  # It returns positions in the history, best first.


def llamaindex(texts: list[str], rows: Vectors, encode: Encoder, trial: Trial, folder: str) -> Search:
    import faiss
    from llama_index.core import StorageContext, VectorStoreIndex
    from llama_index.core.embeddings import MockEmbedding
    from llama_index.core.llms import MockLLM
    from llama_index.core.retrievers import QueryFusionRetriever
    from llama_index.core.schema import QueryBundle, TextNode
    from llama_index.retrievers.bm25 import BM25Retriever
    from llama_index.vector_stores.faiss import FaissVectorStore

    pairs = enumerate(zip(texts, rows.tolist(), strict=True))
    nodes = [TextNode(id_=str(at), text=text, embedding=vector) for at, (text, vector) in pairs]
    storage = StorageContext.from_defaults(vector_store=FaissVectorStore(faiss.IndexFlatIP(DIMENSIONS)))
    index = VectorStoreIndex(nodes, storage_context=storage, embed_model=MockEmbedding(DIMENSIONS))
    for node in nodes:
        node.embedding = None  # BM25 would otherwise keep a copy of each vector.
    hits = min(trial.hits, len(nodes))
    both = [index.as_retriever(similarity_top_k=hits), BM25Retriever.from_defaults(nodes=nodes, similarity_top_k=hits)]
    fused = QueryFusionRetriever(both, MockLLM(), None, "reciprocal_rerank", 2 * hits, num_queries=1, use_async=False)
    return lambda text: [
        int(one.id_) for one in fused.retrieve(QueryBundle(text, None, None, encode([text])[0].tolist()))
    ]


def tantivy(texts: list[str], rows: Vectors, encode: Encoder, trial: Trial, folder: str) -> Search:
    import faiss
    from tantivy import Document, Index, SchemaBuilder

    schema = SchemaBuilder().add_text_field("text", stored=True, tokenizer_name="en_stem")
    words = Index(schema.add_integer_field("at", stored=True).build(), folder)
    writer = words.writer(num_threads=1)
    for at, text in enumerate(texts):
        writer.add_document(Document(at=at, text=text))
    writer.commit()
    writer.wait_merging_threads()
    words.reload()
    vectors, searcher = faiss.IndexFlatIP(DIMENSIONS), words.searcher()
    vectors.add(rows)

    def search(text: str) -> list[int]:
        query = words.parse_query(" ".join(re.findall(r"\w+", text.lower())), ["text"])
        by_words = [searcher.doc(address)["at"][0] for _, address in searcher.search(query, trial.hits).hits]
        scores = defaultdict[int, float](float)
        for ranking in (by_words, vectors.search(encode([text]), min(trial.hits, len(texts)))[1][0].tolist()):
            for rank, at in enumerate(ranking):
                scores[at] -= 1 / (60 + rank)
        return sorted(scores, key=scores.__getitem__)

    return search


def lancedb(texts: list[str], rows: Vectors, encode: Encoder, trial: Trial, folder: str) -> Search:
    import pyarrow
    from lancedb import connect

    vectors = pyarrow.FixedSizeListArray.from_arrays(rows.ravel(), DIMENSIONS)
    table = connect(folder).create_table(
        "chat", pyarrow.table({"at": range(len(texts)), "text": texts, "vector": vectors})
    )
    table.create_fts_index("text")

    def search(text: str) -> list[int]:
        query = table.search(query_type="hybrid").vector(encode([text])[0]).text(text.replace('"', " "))
        return list(query.select(["at", "text"]).limit(trial.hits).to_arrow()["at"].to_pylist())

    return search


def mem0(texts: list[str], rows: Vectors, encode: Encoder, trial: Trial, folder: str) -> Search:
    from mem0 import Memory

    vectors = dict(zip(texts, rows, strict=True))  # Left to itself, it would embed them one at a time.

    class Embedder:
        def embed(self, text: str, action: str) -> Any:
            return (encode([text])[0] if action == "search" else vectors[text]).tolist()

    unused = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": trial.url}}
    store = {"provider": "qdrant", "config": {"path": f"{folder}/vectors", "embedding_model_dims": DIMENSIONS}}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": f"{folder}/history.db"}
    )
    memory.embedding_model = Embedder()
    added = memory.add([{"role": "user", "content": text} for text in texts], user_id="chat", infer=False)["results"]
    places = {one["id"]: at for at, one in enumerate(added)}
    return lambda text: [
        places[one["id"]] for one in memory.search(text, top_k=trial.hits, filters={"user_id": "chat"})["results"]
    ]


def measure(trial: Trial, name: str, batch: int) -> Outcome:
    build = {peer.__name__: peer for peer in (llamaindex, tantivy, lancedb, mem0)}[name]
    encode, indexing, asking, found = Encoder(trial, batch), Stopwatch(), Stopwatch(), []
    with tempfile.TemporaryDirectory() as thrown_away, tempfile.TemporaryDirectory() as kept:
        for size, folder in ((WARM_UP, thrown_away), (None, kept)):
            with indexing.lap():
                lines = read_lines(trial.history)[:size]
                texts = [f"{line['author']}: {line['text']}" for line in lines]
                search = build(texts, encode([line["text"] for line in lines]), encode, trial, folder)
                search("What did we decide?")
        for question in trial.questions:
            with asking.lap():
                best = search(question)
            found.append([lines[at]["id"] for at in best])
    return {"indexing": indexing.cpus[-1], "asking": asking.cpus, "found": found}


if __name__ == "__main__":
    print(json.dumps(measure(Trial.read(sys.argv[1]), sys.argv[2], int(sys.argv[3]))))
