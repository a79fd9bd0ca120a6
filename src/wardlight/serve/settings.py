"""What can be said of a service. Each setting is an option of `wardlight serve`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, IPvAnyNetwork, model_validator

from wardlight.base.addresses import Address
from wardlight.base.settings import Settings, Texts, several

Port = Annotated[int, Field(ge=0, le=65535)]  # 0 is any that is free


class Serving(Settings):
    host: str = "127.0.0.1"
    port: Port = 8000
    certificate: Path | None = None
    key: Path | None = None
    log: Path | None = None

    patient: str | None = None  # these four name keys of a row
    encounter: str | None = None
    time: str | None = None
    clinician: str | None = None
    missing: Texts = ()
    records: Path | None = None
    time_zone: str | None = None
    allow: Texts = ()
    form: Literal["fastest", "saved"] = "fastest"

    note_type: Texts = ()
    assume_signed: bool = False
    mllp: Port | None = None
    mllp_peer: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(several)] = ()
    id_type: str | None = None
    mllp_cards: bool = False
    test_feed: bool = False

    cds_keys: Path | None = None
    cds_issuer: str | None = None
    cds_url: Address | None = None

    label: str | None = None
    threshold: float | None = None
    alerts: Path | None = None
    smtp: str | None = None
    sender: str | None = None
    alert_details: bool = False

    max_bytes: int = Field(default=8 * 2**20, ge=1024, le=2**28)
    max_rows: int = Field(default=10_000, ge=1)
    max_waiting: int = Field(default=1024, ge=1)
    rate: float = Field(default=1000, gt=0)

    @model_validator(mode="after")
    def _uses_each_setting(self) -> Self:
        if not self.alerts and (self.smtp or self.sender or self.alert_details):
            raise ValueError("--smtp, --sender and --alert-details need --alerts DIRECTORY")
        if self.time_zone and not self.records:
            raise ValueError("--time-zone needs --records EXTRACT")
        if self.mllp is None and (self.mllp_peer or self.id_type):
            raise ValueError("--mllp-peer and --id-type need --mllp PORT")
        if self.test_feed and not self.log:
            raise ValueError("--test-feed needs --log, with a file that holds no real predictions")
        if bool(self.cds_keys) != bool(self.cds_issuer) or (self.cds_url and not self.cds_keys):
            raise ValueError("give --cds-keys and --cds-issuer together, and --cds-url with them")
        return self
