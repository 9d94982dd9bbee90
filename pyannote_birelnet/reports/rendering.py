"""Render Jinja2 templates to single-file HTML pages, with styles, scripts and audio inlined."""

import base64
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from pyannote_birelnet.reports.appearance import replace_surrogates


def render_template(name: str, **context: Any) -> str:
    """Render `templates/<name>`. Values are escaped, and the result is encodable as UTF-8."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyannote_birelnet.reports"),
        autoescape=True,
        finalize=_finalize_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["read_static_file"] = _read_static_file
    environment.filters["timestamp"] = _format_timestamp
    environment.filters["audio_url"] = _format_audio_url
    return environment.get_template(name).render(context)


def _finalize_value(value: object) -> object:
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return replace_surrogates(str(value)) if is_plain_text else value


def _read_static_file(name: str) -> Markup:
    path = files("pyannote_birelnet.reports") / "static" / name
    return Markup(path.read_text(encoding="utf-8"))


def _format_timestamp(seconds: float, decimals: int = 0) -> str:
    """Format a time as M:SS or H:MM:SS, with `decimals` fractional digits."""
    total_minutes, seconds = divmod(round(float(seconds), decimals), 60)
    hours, minutes = divmod(int(total_minutes), 60)
    prefix = f"{hours}:{minutes:02}" if hours else str(minutes)
    width = 3 + decimals if decimals else 2
    return f"{prefix}:{seconds:0{width}.{decimals}f}"


def _format_audio_url(mp3: bytes) -> Markup:
    return Markup("data:audio/mpeg;base64," + base64.b64encode(mp3).decode("ascii"))
