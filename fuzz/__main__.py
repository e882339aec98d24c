import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

# Under libFuzzer the instrumented code keeps about 30 KB a run, which it does not keep on its own.
ROUND_SECONDS = 150


def instrumented():
    with atheris.instrument_imports(include=["tfrcodec"]):
        from fuzz import cases, checks
    return cases, checks


def one_round(options):
    """Fuzz in this process, which libFuzzer ends."""
    cases, checks = instrumented()
    for number, seed in enumerate(cases.seeds()):
        (options.corpus / str(number)).write_bytes(seed)
    flags = {
        "max_total_time": options.seconds,
        "seed": options.seed,
        "timeout": 30,
        "rss_limit_mb": 4096,
        "max_len": 2**12,
        "artifact_prefix": f"{options.findings}/",
        "print_final_stats": 1,
    }
    atheris.Setup(
        [sys.argv[0], str(options.corpus), *(f"-{name}={value}" for name, value in flags.items())],
        checks.check,
        custom_mutator=lambda data, limit, seed: cases.mutated(data, seed, atheris.Mutate)[:limit],
    )
    atheris.Fuzz()


def all_rounds(options):
    """Fuzz in one new process after another, on one growing corpus, until the first finding."""
    options.findings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        for start in range(0, options.seconds, ROUND_SECONDS):
            settings = {
                "seconds": min(ROUND_SECONDS, options.seconds - start),
                "seed": options.seed and options.seed + start,
                "findings": options.findings,
                "corpus": corpus,
            }
            flags = [f"--{name}={value}" for name, value in settings.items()]
            if status := subprocess.run([sys.executable, "-m", "fuzz", *flags]).returncode:
                sys.exit(status)


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description="Fuzz tfrcodec against protobuf.")
    parser.add_argument("--seconds", type=int, default=1200, help="how long to run (1200)")
    parser.add_argument("--seed", type=int, default=0, help="0 picks a new one")
    parser.add_argument("--findings", type=Path, default=Path("build/fuzz"), help="where failing inputs go")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("inputs", nargs="*", type=Path, help="check these saved inputs, and do not fuzz")
    options = parser.parse_args()
    if options.inputs:
        cases, checks = instrumented()
        for path in options.inputs:
            print(path, cases.unpack(path.read_bytes()))
            checks.check(path.read_bytes())
    elif options.corpus:
        one_round(options)
    else:
        all_rounds(options)


main()
