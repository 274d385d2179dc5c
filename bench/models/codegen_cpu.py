"""The CPU runner beside CTranslate2 in int8, at CodeGen-350M's shape with random weights, taking turns."""

import argparse
import statistics
import tempfile
from pathlib import Path

import ctranslate2
import transformers
from gpu import TOKENS_IN, TOKENS_OUT, engine_ms, fresh_ids, median_ms, random_codegen

from foretype.models.devices import default_threads
from foretype.models.loading import load_model
from foretype.models.options import LoadOptions
from foretype.models.telemetry import disable_telemetry


class Converter(ctranslate2.converters.TransformersConverter):
    def load_tokenizer(self, _: type, path: str, **__: object) -> transformers.PreTrainedTokenizerFast:
        special = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<0>")
        return transformers.PreTrainedTokenizerFast(tokenizer_file=f"{path}/tokenizer.json", **special)


def peer_ms(generator: ctranslate2.Generator, tokens_out: int) -> float:
    def generate() -> None:
        prompt = [f"<{id_}>" for id_ in fresh_ids(TOKENS_IN)]
        lengths = {"min_length": tokens_out, "max_length": tokens_out}
        # Leaving the prompt out of the result is what has it read in one pass.
        [result] = generator.generate_batch([prompt], include_prompt_in_result=False, **lengths)
        if len(result.sequences_ids[0]) != tokens_out:
            raise SystemExit(f"CTranslate2 did not generate {tokens_out} tokens")

    return median_ms(generate, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    disable_telemetry()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        random_codegen("350M", "cpu", folder)
        converted = Converter(scratch).convert(str(folder / "peer"), quantization="int8")
        peer = ctranslate2.Generator(converted, compute_type="int8", intra_threads=default_threads())
        model = load_model(folder, LoadOptions(folder / "ours", device="cpu"))
        print(f"| Tokens in and out | Foretype, ms | CTranslate2 {ctranslate2.__version__} | Times as fast |")
        print("|---" * 4 + "|")
        for count in (TOKENS_OUT, 1):
            times = [(engine_ms(model, 1, TOKENS_IN, count), peer_ms(peer, count)) for _ in range(rounds)]
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            print(f"| {TOKENS_IN} and {count} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
