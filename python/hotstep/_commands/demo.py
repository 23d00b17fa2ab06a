"""`hotstep demo`"""

from hotstep._capture.errors import say
from hotstep._commands import pipeline
from hotstep._commands.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser("demo", "[options]", "Profile a tiny Wan pipeline, with no download and no GPU.", "  hotstep demo")
    parser.add_argument("--output-dir", default="hotstep-demo", metavar="FOLDER", help="(default: hotstep-demo)")
    parser.add_report_flags()
    parser.parse_args(arguments)
    same = ["wan", "--tiny", "--full-decode"]
    say(f"this is `hotstep pipeline {' '.join(same)}`: real diffusers code, with small random weights")
    return pipeline.main([*same, "--output-dir", "hotstep-demo", *arguments])
