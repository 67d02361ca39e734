"""The work behind ./dev docs. It runs in the project's root."""

import argparse
import sys
from pathlib import Path

import generate
import mentions
import programs
from headers import HeaderError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="docs", description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("write", help="generate the reference and the manual pages")
    jobs.add_parser("current", help="check that they match the headers")
    job = jobs.add_parser("mentions", help="check the pages against the other files")
    job.add_argument("files", type=Path, nargs="+")
    job = jobs.add_parser("programs", help="compile and run the pages' programs")
    job.add_argument("libraries", type=Path, help="the folder that holds libtwill.so")
    job.add_argument("files", type=Path, nargs="+")
    return parser.parse_args()


def problems_found(arguments: argparse.Namespace) -> list[str]:
    if arguments.job == "current":
        return generate.check()
    if arguments.job == "mentions":
        return mentions.check(arguments.files)
    if arguments.job == "programs":
        return programs.check(arguments.files, arguments.libraries)
    generate.write()
    return []


try:
    sys.exit("\n".join(problems_found(parse_arguments())) or 0)
except HeaderError as error:
    sys.exit(str(error))
