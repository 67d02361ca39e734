"""Makes the reference and the manual pages from the headers, or checks that they are current."""

from pathlib import Path

from headers import read_header
from manual import header_page, overview_page, page_name
from reference import Reference

# The order to read them in. A header that is not named here comes last.
ORDER = "fiber time deadline chan broadcast select scope parallel locks runtime blocking".split()
ORDER += "io file net stream stackless process io_ops".split()
ORDER += "tls dns http http_server http_request http_response http_fields".split()
ORDER += "http_form http_files http_gzip http_events http_websocket http_client".split()
ORDER += "debug simulate hosts sim_network sim_disk".split()


def generated_files() -> dict[Path, str]:
    include = Path("include")
    overview = read_header(include, "twill.h")
    core = (include / "twill.h").read_text(encoding="utf-8")
    headers = [read_header(include, f"twill/{path.name}") for path in include.glob("twill/*.h")]
    headers.sort(key=lambda header: ((ORDER + [header.stem]).index(header.stem), header.stem))
    files = {
        Path("docs/reference.md"): Reference(overview, headers).render(),
        Path("docs/man/twill.7"): overview_page(overview, headers),
    }
    for header in headers:
        is_addon = f"<{header.path}>" not in core
        files[Path(f"docs/man/{page_name(header)}.3")] = header_page(header, headers, is_addon)
    return files


def write() -> None:
    files = generated_files()
    for path in set(Path().glob("docs/man/*")) - set(files):
        path.unlink()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def check() -> list[str]:
    files = generated_files()
    return [
        f"{path} is out of date; run ./dev docs"
        for path in sorted({*files, *Path().glob("docs/man/*")})
        if not path.exists() or path.read_text(encoding="utf-8") != files.get(path)
    ]
