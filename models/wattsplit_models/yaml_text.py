"""YAML as people type it. Every value stays text, until a field says what it is.

So the password `0123`, the meter `no` and the time `1:30` are what was typed, which they would not
be by YAML 1.1's own rules. Errors give lines, and never quote a value: it may be a secret.
"""

import re
from itertools import count
from typing import Any

import yaml
from yaml.reader import Reader

from wattsplit_models.errors import InputError

MAX_NESTING = 16
_UNQUOTED = re.compile(r"""(?m)^[^"'\n]+|(?<=["'])[ \t\xa0]+(?=\r?$|#)""")


class Key(str):
    line: int


def read_yaml(source: bytes | str, max_values: int) -> Any:
    """Dicts with a `Key` for each value, lists, text and None. Aliases count towards the limit."""
    values = count()

    def read(node: yaml.Node, depth: int) -> Any:
        if next(values) > max_values or depth > MAX_NESTING:
            raise _fault(node, "too many values, or nested too deeply")
        if node.tag.startswith("!"):
            raise _fault(node, "tags are not read: quote a value that has a !")
        if isinstance(node, yaml.SequenceNode):
            return [read(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        own: dict[Key, Any] = {}
        inherited: dict[Key, Any] = {}
        for name, value in node.value:
            value = read(value, depth + 1)
            if name.tag.endswith(":merge"):
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _fault(name, "<< takes another mapping")
                    inherited = other | inherited
            elif not isinstance(name, yaml.ScalarNode) or name.value in own:
                raise _fault(name, "this key is there twice, or is not plain text")
            else:
                key = Key(name.value)
                key.line, own[key] = name.start_mark.line + 1, value
        stated = set(map(str.lower, own))
        return own | {key: value for key, value in inherited.items() if key.lower() not in stated}

    try:
        text = Reader(source).prefix(len(source)).rstrip("\0")
        # People space with tabs and no-break spaces, which YAML takes only within quotes.
        text = _UNQUOTED.sub(lambda part: part[0].replace("\xa0", " ").expandtabs(2), text)
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        context = error.context or ""
        mark = (error.context_mark if "scanning" in context else None) or error.problem_mark
        problem = re.sub(r" ?'[^']{2,}'", "", f"{context} {error.problem}").strip()
        raise InputError(
            f"line {mark.line + 1 if mark else 1}: not valid YAML ({problem}): "
            "check the indentation, and put quotes round a value with special characters"
        ) from None
    except yaml.YAMLError:
        raise InputError("not text: save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"nested deeper than {MAX_NESTING}") from None
    return root and read(root, 0)


def _fault(node: yaml.Node, cause: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {cause}")
