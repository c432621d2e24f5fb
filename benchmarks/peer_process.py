"""mem0, in its own environment. Reads one JSON request a line and answers each with its result and time."""

import json
import sys
import time
from typing import Any

from mem0 import Memory


def main() -> None:
    response_stream, sys.stdout = sys.stdout, sys.stderr
    memory = Memory.from_config(json.loads(sys.stdin.readline()))

    def add(user: str, messages: list[dict[str, str]]) -> None:
        for message in messages:
            batch = [{"role": message["role"], "content": message["text"]}]
            memory.add(batch, user_id=user, metadata={"message": message["id"]}, infer=False)

    def search(user: str, query: str, limit: int) -> list[Any]:
        results = memory.search(query, filters={"user_id": user}, top_k=limit, threshold=0)["results"]
        return [result["metadata"]["message"] for result in results]

    for line in sys.stdin:
        request = json.loads(line)
        started = time.perf_counter()
        result = {"add": add, "search": search}[request.pop("do")](**request)
        print(
            json.dumps({"result": result, "seconds": time.perf_counter() - started}), file=response_stream, flush=True
        )


if __name__ == "__main__":
    main()
