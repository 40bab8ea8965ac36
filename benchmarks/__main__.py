"""python -m benchmarks [WORDS]: run the cases whose names hold all the words."""

import argparse
import os
import sys

from benchmarks.harness import PROCESSOR_TIME, all_cases, hardware, run_case


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--without", action="append", default=[], metavar="WORD")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    if options.processor_time:
        os.environ[PROCESSOR_TIME] = "1"
    chosen = [
        case
        for case in all_cases()
        if case.backend == options.backend
        and all(word in case.name for word in options.words)
        and not any(word in case.name for word in options.without)
    ]
    if not chosen:
        parser.error("no case has those words in its name")
    if options.list:
        print(*(case.name for case in chosen), sep="\n")
        return
    print(hardware(options.backend))
    outcomes = [run_case(case) for case in chosen]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
