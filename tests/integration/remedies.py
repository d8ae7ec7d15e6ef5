"""Finds the commands that tfhpc tells people to run, and asks the real parser about them."""

import functools
import re
import shlex
import subprocess

# In backquotes, after doctor's prompt, as a field of JSON, or after a label.
TOLD = re.compile(
    r'`(tfhpc [^`\n]+)`|^ +\$ (.*\btfhpc .*)|"command": "(tfhpc [^"\\]+)"'
    r"|(?:^To build +|(?:To compile one|For example): )(tfhpc [^`\"\n]+)$",
    re.M,
)


def commands_in(line):
    """The arguments of each tfhpc in a line of shell."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word and not word.strip("();<>|&"):
            commands.append([])
        else:
            commands[-1].append(word)
    return [words[1:] for words in commands if words[:1] == ["tfhpc"]]


@functools.cache
def ask_parser(program, *words):
    # A command opens the site once its options have passed, and this one stops it there.
    done = subprocess.run(
        [program, *words],
        env={"TFHPC_SITE": "/dev/null"},
        cwd="/dev",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    is_refused = re.search(r"there is no command|--help` (shows how|for the options)", done.stderr)
    # A sentence may name a command and its options, and give no value at all.
    is_only_named = all(word.startswith("-") for word in words[1:])
    if is_only_named and re.search(r" is required| required \S+ missing", done.stderr):
        usage = subprocess.run([program, words[0], "--help"], capture_output=True, text=True).stdout
        is_refused = set(words[1:]) - set(re.findall(r"-[\w-]+", usage))
    return done.stderr if is_refused else None


def refusal_of(program, words):
    """What the parser has against these arguments, or None. The command itself does nothing."""
    words = list(words)
    if "--site" in words[:-1]:
        words[words.index("--site") + 1] = "/dev/null"
    if "run" in words[:3]:
        words.insert(words.index("run") + 1, "--print")
    return ask_parser(program, *words) if words else None


def check_remedies_in(program, output):
    for groups in set(TOLD.findall(output)) if "tfhpc " in output else ():
        line = "".join(groups)
        try:
            commands = commands_in(line)
        except ValueError:  # a name with a backquote in it has cut the command short
            continue
        for words in commands:
            refusal = refusal_of(program, words)
            assert not refusal, f"tfhpc advises `{line}`, and then refuses it:\n{refusal}"
