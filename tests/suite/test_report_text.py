"""Users' text stays text, in every form of the report."""

import csv
import html
import io
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

import clenvs
from clenvs import Estimate
from clenvs.evaluation.stats.terms import Terms
from clenvs.suite.report import formats, latex, writer
from clenvs.suite.report.leaderboard import Board, Entry
from tests.suite.browser import opened
from tests.toys import BARE, DOORS

FORMULAS = ["=1+1", "+a", "-a", "@SUM(1)", " =a", "\t=a", "\uff1da", "'=1+1"]
#: With pairs that a careless escape would make alike.
LABELS = [
    *(
        "λ≥0.5",
        "λ≤0.5",
        "Λ±∞→Ω",
        "Ab",
        "\u0391b",
        "é ñ ü ç å ß Ł ő",
        "ą ệ",
        "学习",
        "学者",
        "Привет",
    ),
    *("🙂", "🙃", r"\&%$#_{}~^<>|", "[1]", "*a", "a--b", "a\u2013b", "a b", "a  b", "!`", "¡"),
    *('"a"', "''a''", r"\input{x}", "^^41", "U+5B66", "学", "[x](y) ![x](y) <b> &amp; `a` **b** #"),
    "x" * 47 + " [" + "y" * 46 + " *z" + ", wide" * 20,
]


def boards(labels):
    """An overall board and a tuned one, with each label in every place for a user's text."""
    estimate = Estimate(-0.5, -1.0, 0.25)
    entries = [Entry(label, 8, {"normalized_reward": estimate}, "1=") for label in labels]
    tuned = [
        replace(entry, tuning={"tries": [{"k": entry.agent}], "worlds": 2, "winner": 0})
        for entry in entries
    ]
    for entry in entries:
        entry.by_env, entry.profile = (
            dict.fromkeys(labels[:4], estimate),
            dict.fromkeys(formats._TABULATED, estimate),
        )
        entry.warnings = (entry.agent,) * (entry is entries[0])
    pairs = {(a, b): estimate for a in labels[:3] for b in labels[:3] if a != b}
    return [
        Board(labels[0], labels[1], "normalized_reward", entries, improvements=pairs),
        Board(labels[-2], " ".join(labels[:13]), "normalized_reward", tuned),
    ]


@pytest.mark.parametrize(
    "render", [formats.as_csv, formats.profiles_as_csv, formats.improvements_as_csv]
)
def test_no_cell_is_a_formula_and_numbers_stay_numbers(render):
    header, *rows = csv.reader(io.StringIO(render(boards(FORMULAS))))
    risky = {cell for row in rows for cell in row if cell.lstrip()[:1] in (*"=+-@\uff1d",)}
    assert risky == {"-0.5", "-1.0", "-1"} if "threshold" in header else risky == {"-0.5", "-1.0"}
    agents = [*dict.fromkeys(row[header.index("agent")] for row in rows)]
    expected = ["'" + label.replace("\t", r"\t") for label in FORMULAS]
    assert agents == (expected[:3] if "over" in header else expected)


def test_markdown_renders_each_label_as_it_is():
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    rendered = page.render(formats.as_markdown(boards(LABELS))).replace("\xa0", " ")
    assert not re.findall(r"<(?!/?(?:h2|p|table|thead|tbody|tr|th|td)\b)\w+", rendered)
    texts = {html.unescape(text) for text in re.findall(r">([^<>\n]+)<", rendered)}
    assert {*LABELS, *(f"k={label}" for label in LABELS)} <= texts
    assert html.unescape(re.findall("<h2>(.*)</h2>", rendered)[-2]) == LABELS[-2]


def test_two_environments_never_share_a_heading():
    labels = ["CL/Poker-v0", "Poker", "CL/Sales-v0"]
    assert formats.env_headings(labels) == ["CL/Poker-v0", "Poker", "Sales"]


def test_latex_spells_what_its_fonts_have_and_keeps_labels_apart():
    assert latex.text("λ≥é学") == r"${\lambda}$${\geq}$\'{e}\clenvschar{5B66}"
    assert latex.text("a--b,,") == "a-{}-b,{},"
    assert len({latex.wrapped(label) for label in LABELS}) == len(LABELS)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on the path")
def test_the_latex_compiles_with_every_character_and_within_its_pages(tmp_path):
    every = "".join([*latex._COMMANDS, *(f"a{mark}" for mark in latex._ACCENTS)])
    many = [Board("B", "b", "", boards(["a", "b"])[0].entries[1:])] * 40
    source = formats.as_latex([*boards([*LABELS, every, "\x1b\udcff", "z"]), *many])
    assert source.isascii()
    (tmp_path / "leaderboard.tex").write_text(source)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs, graphicx}"
        r"\begin{document}\input{leaderboard}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=200)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert re.findall(r"^!.*|Missing character.*|Float too large.*|Overfull.*", log, re.M) == []
    assert done.returncode == 0
    # A table that goes on in a further float keeps its number.
    assert "Continued" in source
    numbers = re.findall(
        r"newlabel{tab:clenvs-(\d+)}{{(\d+)}", (tmp_path / "paper.aux").read_text()
    )
    assert len(numbers) > 100
    assert all(label == number for label, number in numbers)


def test_the_terminal_the_page_and_file_names_take_any_text(cli, tmp_path, monkeypatch):
    agent, env, warning = "[bold]:smile:  <i>\x9b2J\u202e", "../../[/]CON", "\x1b[2J<b>\udcff"
    real = clenvs.evaluate(DOORS, "adaptive", 4)
    schedule = clenvs.Schedule(real.schedule.to_list(), "\x1b]0;[red]")
    terms, store = replace(real.terms, schedule=schedule), tmp_path / "out"
    replace(real, terms=terms, warnings=(warning,)).save(store, agent, env_label=env)
    drawn = writer.charts
    monkeypatch.setattr(writer, "charts", lambda *given, **more: [next(drawn(*given, **more))])
    status, out, err = cli("report", store, "--export", "csv,md,tex,pdf")
    shown = r"[bold]:smile:  <i>\x9b2J\u202e"
    assert status == 0
    assert shown in out
    assert rf"{env} (schedule \x1b]0;[red]," in out
    assert r"\x1b[2J<b>\udcff" in err
    assert (out + err).replace("\n", "").isprintable()
    (plot,) = tmp_path.rglob("*.pdf")
    assert re.fullmatch(r"out/export/con_\w{8}-curves.pdf", plot.relative_to(tmp_path).as_posix())
    with opened(store / "report.html") as page:
        assert shown in page.inner_text("#board-1 table")
        assert page.inner_text("#warnings li") == rf"on {env}, \x1b[2J<b>\udcff."
        assert page.eval_on_selector("img", "image => image.naturalWidth") > 500


@pytest.mark.usefixtures("inline")
def test_a_run_spells_out_an_escape_and_refuses_undecodable_bytes(cli, tmp_path):
    command = "run", "doors", "--seeds", 2, "--out", tmp_path / "out"
    for flag in ("--label", "--env-label"):
        refusal = "clenvs: 'a\\udcff' has bytes that are not UTF-8\n"
        assert cli(*command, flag, "a\udcff") == (2, "", refusal)
    with pytest.raises(clenvs.ConfigError, match="not UTF-8"):
        clenvs.evaluate(DOORS, "adaptive", 2).save(tmp_path / "out", "a\udcff")
    assert not (tmp_path / "out").exists()
    assert cli(*command, "--label", "\x1b[2J")[1].startswith(r"\x1b[2J on")
    assert r"\x1b[2J is not a store" in cli("report", "\x1b[2J")[2]


def test_the_heading_of_an_audit_spells_out_an_escape(cli, monkeypatch):
    monkeypatch.setattr(Terms, "conditions", "\x1b[2J")
    assert cli("audit", BARE, "--seeds", 2)[1].startswith(rf"{BARE} (\x1b[2J), with")
