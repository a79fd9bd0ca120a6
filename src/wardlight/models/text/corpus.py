"""Notes for pretraining, kept on disk and not in memory."""

import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
import polars as pl
from tokenizers import Tokenizer, trainers

from wardlight.base.cache import sha256_of_text
from wardlight.base.errors import InputError
from wardlight.base.markup import extract_texts
from wardlight.models import hub
from wardlight.models.text.seen import FILE, UNNAMED, Seen, hashes
from wardlight.tables.scrubbing import scrubbed

FEWEST_NOTES = 20
_ONE_IN = 20  # patients is held out
_NOTES_AT_ONCE = 1000
_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


@dataclass(frozen=True, eq=False)
class Corpus:
    """Distinct texts, in an order that depends on nothing but what they say."""

    store: duckdb.DuckDBPyConnection
    learning: int
    held_out: int
    left_out: int

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], without: Seen | None, work: Path) -> Self:
        """Each batch has a `patient` and a `text`."""
        config: dict[str, Any] = {"memory_limit": "1GB", "autoinstall_known_extensions": False}
        store, left_out = duckdb.connect(work / "notes.duckdb", config=config), 0
        store.execute("SET enable_progress_bar = false")
        store.execute("CREATE TABLE given (patient BIGINT, key BIGINT, text VARCHAR)")
        for batch in batches:
            texts = extract_texts(batch["text"])
            keyed = batch.select(
                hashes(batch["patient"], "patient"),
                hashes(texts, "text").alias("key"),
                scrubbed(texts, [batch["patient"]]),
            ).drop_nulls("key")
            if without:
                is_barred = pl.col("patient", "key").is_in(without.keys.implode()).fill_null(False)
                left_out += len(keyed) - len(keyed := keyed.remove(pl.any_horizontal(is_barred)))
            store.from_arrow(keyed.to_arrow()).insert_into("given")
        store.execute(
            "CREATE TABLE notes AS "
            f"SELECT key, text, coalesce(patient, key) % {_ONE_IN} = 0 AS held "
            "FROM given QUALIFY row_number() OVER (PARTITION BY key ORDER BY patient, text) = 1"
        )
        counting = "SELECT count(*) FILTER (NOT held), count(*) FILTER (held) FROM notes"
        ((learning, held_out),) = store.execute(counting).fetchall()
        if without and not left_out:
            raise InputError(
                "No note is of that study's test patients. Write identifiers alike in both or, if "
                "these really are other patients' notes, drop --leave-out."
            )
        if learning < FEWEST_NOTES or not held_out:
            raise InputError(
                f"There are only {learning + held_out:,} different notes, from too few patients "
                "to hold some out. Give more, or check --text."
            )
        return cls(store, learning, held_out, left_out)

    def content_hash(self) -> str:
        query = "SELECT held, count(*), bit_xor(md5_number(text)) FROM notes GROUP BY 1 ORDER BY 1"
        return sha256_of_text(repr(self.store.execute(query).fetchall()))

    def texts(self, *, held: bool) -> Iterator[list[str]]:
        found = self.store.cursor().execute(
            "SELECT text FROM notes WHERE held = ? ORDER BY key", [held]
        )
        while rows := found.fetchmany(_NOTES_AT_ONCE):
            yield [text for (text,) in rows]

    def write_seen(self, folder: Path, earlier: Seen | None) -> None:
        keys = self.store.sql(
            f"SELECT key FROM given UNION SELECT coalesce(patient, {UNNAMED}) FROM given"
        )
        if earlier:
            keys = keys.union(self.store.from_arrow(earlier.keys.to_frame("key").to_arrow()))
        keys.order("key").write_parquet(str(folder / FILE))

    def vocabulary(self, size: int, window: int) -> Any:
        """Uncased WordPiece, of pieces that occur at least twice."""
        bert = hub.transformers().BertTokenizer
        learner = bert().backend_tokenizer
        letters = sorted(set(string.printable.strip().lower()))
        # Numbered beforehand, these pieces break ties the same way in every run.
        endings = [f"##{letter}" for letter in letters if letter.isalnum()]
        trainer = trainers.WordPieceTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=[*_SPECIAL, *endings],
            initial_alphabet=letters,
            limit_alphabet=size // 2,
            show_progress=False,
        )
        learner.train_from_iterator(self.texts(held=False), trainer)
        pieces = [*_SPECIAL, *sorted(learner.get_vocab().keys() - set(_SPECIAL))]
        return bert({piece: place for place, piece in enumerate(pieces)}, model_max_length=window)

    def pack(self, tokenizer: Any, path: Path, *, held: bool) -> None:
        """Every token of every note, each note followed by a separator, as 32-bit numbers."""
        cutter = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        cutter.no_truncation()
        cutter.no_padding()
        cutter.encode_special_tokens = True
        with path.open("wb") as file:
            for texts in self.texts(held=held):
                for each in cutter.encode_batch_fast(texts, add_special_tokens=False):
                    file.write(np.array([*each.ids, tokenizer.sep_token_id], np.int32).tobytes())
