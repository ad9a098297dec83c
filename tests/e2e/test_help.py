"""--help, the man pages, bash completion, and what is said of a mistyped word."""

import re
import shlex
import subprocess

import pytest
from rig.common import BUILD, HOURFS, ROOT, clean_environment
from rig.mount import hourfs

OPTION = re.compile(r"^ {2,7}(?:-\w, )?(--[a-z-]+)(?= |$)", re.M)
SECTIONS = ["NAME", "SYNOPSIS", "DESCRIPTION", "EXIT STATUS", "FILES", "EXAMPLES", "SEE ALSO"]


@pytest.fixture
def env(tmp_path):
    return clean_environment(tmp_path, LC_ALL="C")


@pytest.fixture
def helps(env):
    names = re.findall(r"^  (\w+) ", hourfs("--help", env=env).stdout, re.M)
    assert {"mount", "unmount", "ingest", "sct", "watch"} <= set(names)
    return {name: hourfs(name, "--help", env=env).stdout for name in names}


def manual(page, env):
    """Gives each section's text, as man shows it."""
    command = ["man", "--warnings=w", "-l", BUILD / "packaging" / f"man{page[-1]}" / page]
    shown = subprocess.run(command, env={**env, "MANWIDTH": "500"}, capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    parts = re.split(r"^([A-Z][A-Z ]+)\n", shown.stdout, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert all(sections[title].strip() for title in SECTIONS)
    return sections


def test_every_command_has_help_with_an_example_that_parses(helps, env):
    for name, text in helps.items():
        assert hourfs("help", name, env=env).stdout == hourfs(name, "-h", env=env).stdout == text
        example = shlex.split(re.search("^Example: (.*)", text, re.M)[1])
        assert example[:2] == ["hourfs", name]
        assert hourfs(*example[1:], "--help", env=env).stdout == text


def test_the_man_pages_agree_with_help(helps, env):
    overview = manual("hourfs.1", env)
    for name, text in helps.items():
        page = manual(f"hourfs-{name}.1", env)
        assert OPTION.findall(page["OPTIONS"]) == OPTION.findall(text)
        assert set(re.findall(r"--[a-z-]+", " ".join(page.values()))) == set(OPTION.findall(text))
        assert re.search("^Example: (.*)", text, re.M)[1] in page["EXAMPLES"]
        assert f" {name} " in overview["COMMANDS"] and f"hourfs-{name}(1)" in overview["SEE ALSO"]
    listed = re.findall(r"^ {7}([a-z_]+)", manual("mount.hourfs.8", env)["OPTIONS"], re.M)
    assert ["--" + name.replace("_", "-") for name in listed] == OPTION.findall(helps["mount"])
    assert "HOURFS_DUCKDB" in overview["ENVIRONMENT"]
    assert "HOURFS_SFTP" not in manual("hourfs-sct.1", env)["ENVIRONMENT"]


def test_bash_completes_commands_options_and_folders(helps, sh, work):
    def complete(*words):
        return sh(
            f""". {ROOT}/packaging/completion.bash
            COMP_WORDS=({HOURFS} {shlex.join(words)}) COMP_CWORD={len(words)}
            COMP_LINE="${{COMP_WORDS[*]}}"; COMP_POINT=${{#COMP_LINE}}
            _hourfs {HOURFS} "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}" || true
            echo "${{COMPREPLY[@]}}" """
        ).split()

    assert complete("") == [*helps, "help", "--version"]
    assert complete("help", "un") == ["unmount"]
    for name, text in helps.items():
        assert complete(name, "--") == OPTION.findall(text)
    assert complete("mount", "-o", "ro,part_") == ["ro,part_size="]
    assert complete("mount", "-o", "allow") == ["allow_delete", "allow_other"]
    (work / "journal").mkdir()
    (work / "jotting").touch()
    assert complete("mount", "--write-behind", "jo") == ["journal"]
    assert complete("nonsense", "--") == []


@pytest.mark.parametrize(
    "words, meant",
    [
        ("mnt", "mount"),
        ("umount /mnt", "unmount"),
        ("help injest", "ingest"),
        ("--verison", "--version"),
        ("frobnicate", None),
        ("mount --partsize=hunter2", "--part-size"),
        ("mount --endpoint-url", "--endpoint"),
        ("mount -region", "--region"),
        ("ingest --DRYRUN", "--dry-run"),
        ("watch --primary", "--primary-key"),
        ("watch --dryrun", None),
        ("mount -o noexec,part_sise=hunter2", "part_size"),
        ("mount -o allow-other", "allow_other"),
        ("mount -o secret=hunter2", None),
        ("mount --" + "x" * 500, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistyped_word_gets_a_suggestion(env, words, meant):
    result = hourfs(*words.split(), env=env)
    assert (result.returncode, result.stdout) == (2, "") and "unknown" in result.stderr
    assert re.findall("did you mean '(.*)'", result.stderr) == ([meant] if meant else [])
    assert "hunter2" not in result.stderr
