"""From charts to one HTML file."""

import base64
import hashlib
from functools import cache
from importlib.metadata import version
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from jinja2 import BytecodeCache, Environment, FileSystemLoader, StrictUndefined
from jinja2 import __version__ as jinja_version
from jinja2.bccache import Bucket
from markupsafe import Markup

from apphabit.knowledge.taxonomy import leaf
from apphabit.native.cache import read_cached, source_checksum, write_cached
from apphabit.report import words

_TEMPLATES = Path(__file__).with_name("templates")
# They run as one script, and each may use what the earlier ones define.
_SCRIPTS = ("page", "charts", "tables", "timeline", "csv", "labels")


class _CompiledTemplates(BytecodeCache):
    """Keeps compiled templates where kernels are kept. Compiling them takes longer than filling them in."""

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(read_cached(self._file_name(bucket)) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        write_cached(self._file_name(bucket), bucket.bytecode_to_string())

    def _file_name(self, bucket: Bucket) -> str:
        # Jinja itself notices a changed template or another Python, but not other filters or settings.
        return f"{__name__}-{source_checksum(__name__):08x}-{jinja_version}-{bucket.key[:16]}.jinja"


@cache
def _environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(getmembers(words, isfunction), leaf=leaf)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def render(**content: Any) -> str:
    """The page. Its policy lets the browser fetch nothing, and run no script but its own."""
    style = (_TEMPLATES / "page.css").read_text("utf-8")
    script = '"use strict";\n' + "".join((_TEMPLATES / f"scripts/{name}.js").read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    own = {"policy": Markup(policy), "style": Markup(style), "script": Markup(script), "version": version("apphabit")}
    return _environment().get_template("page.html").render(**content, **own, place_words=words.PLACES)
