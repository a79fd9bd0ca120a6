"""Where alerts go, and how each gets there. No address ever comes from a message."""

import hashlib
import hmac
import os
import re
import smtplib
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from email import policy
from email.message import EmailMessage
from email.utils import formatdate
from pathlib import Path
from socket import gethostname
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2
import orjson

from wardlight.base.addresses import host, is_loopback, origin
from wardlight.base.errors import InputError
from wardlight.serve import wording
from wardlight.serve.case import Prediction
from wardlight.serve.log import Version
from wardlight.serve.settings import Serving
from wardlight.tables import read_table

ANYONE = "*"

_SECONDS = 10
_MAILBOX = re.compile(r"[\w.+'-]+@[A-Za-z0-9.-]+", re.ASCII)
_PASSING = (401, 403, 408, 425, 429)
_SMTPS = 465
_SEVEN_BITS = policy.SMTP.clone(cte_type="7bit")  # eight would need the server's consent


class UndeliverableError(Exception):
    """Trying again would not help."""


@dataclass(frozen=True)
class Alert:
    reference: str
    prediction: Prediction
    about: Version

    def described(self) -> dict[str, Any]:
        prediction, subject = self.prediction, self.prediction.subject
        return {
            "reference": self.reference,
            "summary": wording.headline(prediction, self.about),
            "patient": subject.patient,
            "encounter": subject.encounter,
            "clinician": subject.clinician,
            "time": subject.written_time.isoformat(),
            "score": prediction.score,
            "threshold": prediction.threshold,
            "state": prediction.state,
            "version": prediction.version,
            **prediction.input_issues,
        }


@dataclass(frozen=True)
class Couriers:
    directory: Mapping[str, str]
    settings: Serving

    @classmethod
    def of(cls, path: Path, settings: Serving) -> Self:
        directory = _read_directory(path)
        webhooks = {address for address in directory.values() if "://" in address}
        for address in sorted(webhooks):
            if not is_loopback(address) and not origin(address).startswith("https"):
                raise InputError(f"{path.name}: {origin(address)} must be an https address.")
            _require_allowed(address, settings)
        if set(directory.values()) - webhooks:
            if not (settings.smtp and _MAILBOX.fullmatch(settings.sender or "")):
                raise InputError("Alerts by e-mail need --smtp HOST:PORT and --sender ADDRESS.")
            if "/" in settings.smtp:
                raise InputError("Write --smtp as HOST:PORT, such as mail.example.org:587.")
            if not is_loopback(settings.smtp) and settings.alert_details:
                _require_allowed(settings.smtp, settings)
        return cls(directory, settings)

    def address_of(self, clinician: str | None) -> str | None:
        return self.directory.get(clinician or ANYONE) or self.directory.get(ANYONE)

    def send(self, alert: Alert, address: str) -> None:
        if "://" in address:
            _post(alert, address)
        else:
            self._mail(self._letter(alert, address))

    def _letter(self, alert: Alert, address: str) -> EmailMessage:
        """Even the outcome is left out: with the hour of sending, it could point to a patient."""
        letter, sender = EmailMessage(_SEVEN_BITS), str(self.settings.sender)
        letter["From"], letter["To"], letter["Date"] = sender, address, formatdate(usegmt=True)
        letter["Subject"] = "A risk alert for one of your patients"
        letter["Message-ID"] = f"<{alert.reference}@{sender.partition('@')[2]}>"
        letter["Auto-Submitted"] = "auto-generated"
        lines = ["One of your patients has a score at or over the threshold. See their chart.", ""]
        if self.settings.alert_details:
            told = alert.described()
            lines += [told["summary"], *wording.describe_input_issues(alert.prediction)]
            keys = [key for key in ("patient", "encounter", "time") if told[key]]
            lines += [f"{key.title()}: {' '.join(told[key].split())}" for key in keys]
        letter.set_content("\n".join([*lines, f"Reference: {alert.reference}"]))
        return letter

    def _mail(self, letter: EmailMessage) -> None:
        """To another machine only over TLS, with its certificate checked."""
        address, secure = str(self.settings.smtp), ssl.create_default_context
        place = host(address), urlsplit(f"//{address}").port or smtplib.SMTP_PORT
        with (
            smtplib.SMTP_SSL(*place, gethostname(), timeout=_SECONDS, context=secure())
            if place[1] == _SMTPS
            else smtplib.SMTP(*place, gethostname(), timeout=_SECONDS)
        ) as server:
            user = os.environ.get("WARDLIGHT_SMTP_USER")
            if place[1] != _SMTPS and (user or not is_loopback(address)):
                server.starttls(context=secure())
            if user:
                server.login(user, os.environ.get("WARDLIGHT_SMTP_PASSWORD", ""))
            try:
                server.send_message(letter)
            except smtplib.SMTPRecipientsRefused as refusal:
                if all(code in (550, 551, 553) for code, _ in refusal.recipients.values()):
                    raise UndeliverableError from None
                raise


def _post(alert: Alert, address: str) -> None:
    body = orjson.dumps(alert.described())
    headers = {"Content-Type": "application/json", "Idempotency-Key": alert.reference}
    if secret := os.environ.get("WARDLIGHT_WEBHOOK_SECRET"):
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers["Wardlight-Signature"] = f"sha256={signature}"
    with httpx2.stream(
        "POST",
        address,
        content=body,
        headers=headers,
        timeout=_SECONDS,
        verify=ssl.create_default_context(),
        trust_env=False,  # so no proxy
        follow_redirects=False,
    ) as response:
        if 300 <= response.status_code < 500 and response.status_code not in _PASSING:
            raise UndeliverableError
        response.raise_for_status()


def _read_directory(path: Path) -> dict[str, str]:
    table, directory = read_table(path), dict[str, str]()
    pairs = zip(table.identifiers("clinician"), table.text("address"), strict=True)
    for row, (clinician, address) in enumerate(pairs, 1):
        place = f"{table.name}, data row {row}"
        if not clinician or not address:
            raise InputError(f"{place} needs both a clinician and an address.")
        if address.startswith(("http://", "https://")):
            try:
                origin(address)
            except InputError as error:
                raise InputError(f"{place}: {error}.") from None
        elif not _MAILBOX.fullmatch(address):
            raise InputError(f"{place}: give one e-mail address, or a webhook's https address.")
        clinician = re.sub(r"^Practitioner(Role)?/", "", clinician)
        if directory.setdefault(clinician, address) != address:
            raise InputError(f"{place}: {clinician!r} already has another address. Keep one.")
    return directory


def _require_allowed(address: str, settings: Serving) -> None:
    if not is_loopback(address) and origin(address) not in map(origin, settings.allow):
        raise InputError(
            f"Alerts would take patients' data to {host(address)}, which is not this machine. If "
            f"that is approved, add --allow {origin(address).removeprefix('https://')}"
        )
