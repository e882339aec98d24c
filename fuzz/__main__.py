import argparse
import sys
import tempfile
from pathlib import Path

import atheris


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description="Fuzz tfrcodec against protobuf.")
    parser.add_argument("--seconds", type=int, default=1200, help="how long to run (1200)")
    parser.add_argument("--seed", type=int, default=0, help="0 picks a new one")
    parser.add_argument("--findings", type=Path, default=Path("build/fuzz"), help="where failing inputs go")
    parser.add_argument("inputs", nargs="*", type=Path, help="check these saved inputs, and do not fuzz")
    options = parser.parse_args()

    with atheris.instrument_imports(include=["tfrcodec"]):
        from fuzz import cases, checks

    if options.inputs:
        for path in options.inputs:
            print(path, cases.unpack(path.read_bytes()))
            checks.check(path.read_bytes())
        return
    options.findings.mkdir(parents=True, exist_ok=True)
    # libFuzzer ends the process itself, so the corpus is made where a leftover does no harm.
    corpus = Path(tempfile.mkdtemp(prefix="corpus-", dir=options.findings))
    for number, seed in enumerate(cases.seeds()):
        (corpus / str(number)).write_bytes(seed)
    flags = {
        "max_total_time": options.seconds,
        "seed": options.seed,
        "timeout": 30,
        "rss_limit_mb": 2048,
        "max_len": 2**12,
        "artifact_prefix": f"{options.findings}/",
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(
        arguments,
        checks.check,
        custom_mutator=lambda data, limit, seed: cases.mutated(data, seed, atheris.Mutate)[:limit],
    )
    atheris.Fuzz()


main()
