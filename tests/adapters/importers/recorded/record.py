"""Writes stores.json: what LangChain's own classes send to Redis and Cassandra for a few conversations.

It needs packages that the project does not: langchain-community, langchain-redis, redis, cassio and cqlsh.
Give it the port of an empty redis-server on loopback. The other two classes write to stand-ins for their servers.
"""

import json
import socket
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import MagicMock, patch

import langchain_redis
from cassandra.util import unix_time_from_uuid1
from cqlshlib.displaying import NO_COLOR_MAP
from cqlshlib.formatting import format_value_text
from langchain_community.chat_message_histories import CassandraChatMessageHistory, RedisChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage

SAID = [
    ("mina", "human", "나는 부산에 살아요 🌊\nSecond line"),
    ("user:2 é", "human", "yes"),
    ("mina", "ai", 'Saved "C:\\new\\table" | {ok}\t$HOME'),
    ("user:2 é", "ai", "Noted"),
    ("user:2 é", "human", "yes"),
    ("mina", "human", "Thanks"),
]


def talk(history):
    for session, kind, text in SAID:
        history(session).add_message((HumanMessage if kind == "human" else AIMessage)(text))


def redis_commands(port):
    url = f"redis://127.0.0.1:{port}/0"
    with socket.create_connection(("127.0.0.1", port)) as watcher:
        watcher.sendall(b"MONITOR\r\n")
        lines = watcher.makefile()
        lines.readline()
        talk(lambda session: RedisChatMessageHistory(session, url))
        pushes = []
        while len(pushes) < len(SAID):
            if '] "LPUSH" ' in (line := lines.readline()):
                pushes.append(line.partition("] ")[2].strip())  # quoted as redis-cli reads it
    return pushes


def redis_documents():
    client = MagicMock()
    with patch("langchain_redis.chat_message_history.SearchIndex") as index:
        talk(lambda session: langchain_redis.RedisChatMessageHistory(session, redis_client=client))
    loads = [call.kwargs for call in index.from_dict.return_value.load.call_args_list]
    return {key: document for load in loads for key, document in zip(load["keys"], load["data"], strict=True)}


def cassandra_rows():
    """As cqlsh prints the rows of the documented query: each conversation's newest first."""
    with patch("cassio.table.ClusteredCassandraTable") as table:
        talk(CassandraChatMessageHistory)
    puts = [call.kwargs for call in table.return_value.put.call_args_list]
    rows = (
        {
            "session_id": put["partition_id"],
            "timestamp": int(unix_time_from_uuid1(put["row_id"]) * 1000),
            "message": put["body_blob"],
        }
        for put in sorted(puts, key=lambda put: (put["partition_id"], -put["row_id"].time))
    )
    return [format_value_text(json.dumps(row, ensure_ascii=False), "utf-8", NO_COLOR_MAP) for row in rows]


if __name__ == "__main__":
    recorded = {
        "versions": {name: version(name) for name in ("langchain-community", "langchain-redis", "cqlsh")},
        "said": SAID,
        "redis_commands": redis_commands(int(sys.argv[1])),
        "redis_documents": redis_documents(),
        "cassandra_rows": cassandra_rows(),
    }
    text = json.dumps(recorded, indent=1, ensure_ascii=False)
    Path(__file__).with_name("stores.json").write_text(text + "\n", encoding="utf-8")
