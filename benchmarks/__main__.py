"""python -m benchmarks COMMAND ..."""

import argparse
import os
from pathlib import Path

import django


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str, *, filler: bool = False) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary)
        subparser.add_argument("data", nargs="+", type=Path, help="histories, as JSON Lines")
        if filler:
            subparser.add_argument("--filler", nargs="+", type=Path, required=True, help="English and Chinese chats")
        return subparser

    add_command("quality", "evidence found, beside mem0 and plain baselines")
    add_command("speed", "latency, ingest, memory and start-up, beside mem0").add_argument(
        "--growth", action="store_true", help="also 1,000 other users and 100,000 messages"
    )
    add_command("chart", "quality and speed, and a picture of the two").add_argument("--to", type=Path, required=True)
    add_command("prompts", "planted details and the gate", filler=True)
    add_command("fit", "cross-validate the weights", filler=True).add_argument("--write", action="store_true")
    add_command("upkeep", "recall after archiving and merging")
    add_command("operations", "every operation, through every interface, at each size")
    add_command("capacity", "requests a second from eight busy users")
    commands.add_parser("forgetting", help="what a description finds").add_argument("filler", nargs="+", type=Path)
    commands.add_parser("facts", help="precision and recall of the rules, and of the model if one is set").add_argument(
        "--messages", type=int, default=30, help="how many to give the model in each language"
    )
    commands.add_parser("faults", help="break one thing after another, under load from 200 users")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    os.environ["DJANGO_SETTINGS_MODULE"] = "openclaw_site.settings"
    django.setup()
    from django.core.management import call_command

    from benchmarks import (
        capacity,
        chart,
        extraction,
        faults,
        fit,
        forgetting,
        histories,
        operations,
        prompts,
        quality,
        speed,
        upkeep,
    )

    call_command("fetch_embedder")
    match arguments.command:
        case "quality":
            quality.run_benchmark(histories.read_histories(arguments.data))
        case "speed":
            speed.run_benchmark(histories.read_histories(arguments.data), growth=arguments.growth)
        case "chart":
            data = histories.read_histories(arguments.data)
            chart.draw_chart(quality.run_benchmark(data), speed.run_benchmark(data, growth=True), arguments.to)
        case "prompts":
            prompts.run_benchmark(histories.read_histories(arguments.data), arguments.filler)
        case "upkeep":
            upkeep.run_benchmark(histories.read_histories(arguments.data))
        case "capacity":
            capacity.run_benchmark(histories.read_histories(arguments.data))
        case "operations":
            operations.run_benchmark(histories.read_histories(arguments.data))
        case "forgetting":
            forgetting.run_benchmark(arguments.filler)
        case "facts":
            extraction.run_benchmark(messages_for_model=arguments.messages)
        case "faults":
            faults.run_benchmark(users=200, seconds=10)
        case "fit":
            fit.run_benchmark(histories.read_histories(arguments.data), arguments.filler, write=arguments.write)


main()
