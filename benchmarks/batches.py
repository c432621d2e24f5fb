"""Batch operations, whose duration should grow at most linearly with the input size."""

import json
import time
from dataclasses import asdict

from benchmarks import upkeep
from benchmarks.histories import Message
from benchmarks.product import ApiClient, Product, measure_seconds


def _send_and_wait_until_searchable(user: ApiClient, marker: str) -> None:
    user.post("/messages", session="meanwhile", messages=[{"role": "user", "content": f"Parcel {marker} has come."}])
    while not any(marker in result["text"] for result in user.post("/recall", query=marker)["results"]):
        time.sleep(0.05)


def measure_import(site: Product, messages: list[Message]) -> dict[str, float]:
    """Times an import of `messages` for the user `main`, while another user keeps sending messages."""
    (user, other_user), worker = (
        site.get_or_create_users(["main", "other"], staff=True),
        site.find_child_process("worker index"),
    )
    lines = "\n".join(json.dumps(asdict(message)) for message in messages)
    started, latencies, megabytes = time.perf_counter(), [], []
    user.upload("/imports", "history.jsonl", lines.encode())
    while user.get("/jobs?limit=1")["results"]:
        latencies.append(measure_seconds(lambda: _send_and_wait_until_searchable(other_user, f"zx{len(latencies)}q")))
        megabytes.append(worker.memory_info().rss / 2**20)
        time.sleep(1)
    return {
        "Import, until searchable, s": time.perf_counter() - started,
        "Import, the worker's memory, MB": max(megabytes),
        "Import, longest wait for another user's message, s": max(latencies),
    }


def measure_batch_operations(site: Product, messages: list[Message]) -> dict[str, float]:
    """Returns the seconds that each operation takes. The last operation deletes the user `main`."""
    [user], backup = site.get_or_create_users(["main"]), str(site.home / "backup")
    seconds = {
        "Export": measure_seconds(lambda: user.open("GET", "/export").read()),
        "Backup": site.measure_command_seconds("backup", backup),
    }
    restore_target = Product(site.home, {})
    restore_target.environment["OPENCLAW_DATA_DIR"] = str(site.home / "restored")
    seconds["Restore, with its start"] = measure_seconds(lambda: restore_target.run_command("restore", backup))
    seconds["Merge"] = site.measure_command_seconds("maintain", "merge")
    seconds["Change a data key"] = site.measure_command_seconds("rotate_keys", "--user", "main")
    seconds["Re-index"] = site.measure_command_seconds("reindex")
    seconds["Decay"] = site.measure_command_seconds("maintain", *upkeep.get_decay_arguments())
    document = "\n\n".join(message.content for message in messages[::10]).encode()
    seconds["Attach a tenth of the messages as a document"] = measure_seconds(
        lambda: (user.upload("/attachments", "diary.txt", document), user.wait_for_jobs())
    )
    site.stop()
    user.disconnect()
    seconds["Start, to the first recall"] = measure_seconds(
        lambda: (site.start(), user.post("/recall", query="我的猫叫什么"))
    )
    seconds["Delete the account"] = measure_seconds(lambda: user.open("DELETE", "/me").read())
    return {f"{name}, s": value for name, value in seconds.items()}
