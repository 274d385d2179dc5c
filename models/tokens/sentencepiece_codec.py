"""Reads a SentencePiece tokenizer.model, such as CodeGeeX2's and Baichuan2's."""

from collections.abc import Mapping, Sequence

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from .codec import CONTROL_NAME, Codec


class SentencePieceCodec(Codec):
    def __init__(self, data: bytes, added: Mapping[int, str], appended: Sequence[str], adds_start: bool) -> None:
        """`added` are control tokens with stated ids; `appended` take the ids after the last piece."""
        model = sentencepiece_model_pb2.ModelProto.FromString(data)  # type: ignore[attr-defined]
        kinds, size = model.SentencePiece, len(model.pieces)
        controls = dict(enumerate(appended, size)) | {id_: name for id_, name in added.items() if id_ >= size}
        texts = [b""] * (max([size - 1, *controls]) + 1)
        for id_, piece in enumerate(model.pieces):
            # SentencePiece matches user-defined pieces in any text, so role markers like Baichuan's become controls.
            if piece.type == kinds.USER_DEFINED and (id_ in added or CONTROL_NAME.fullmatch(piece.piece)):
                piece.type = kinds.CONTROL
            if piece.type in (kinds.CONTROL, kinds.UNKNOWN):
                controls[id_] = piece.piece
            elif piece.type == kinds.BYTE:
                texts[id_] = bytes.fromhex(piece.piece[3:5])
            else:
                texts[id_] = piece.piece.replace("▁", " ").encode()
        self.texts, self.controls = texts, controls
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
        start = self._processor.bos_id()
        self.start_ids = (start,) if adds_start and start >= 0 else ()

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._processor.encode(text)
        return ids
