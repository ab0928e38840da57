"""Dependency rules for the source directories, derived from the #include directives."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import harness

COMPONENTS = ("lib", *harness.PROGRAMS)
INCLUDE_DIRECTIVE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.M)


def read_includes(root):
    """Returns a (source, header) pair of root-relative paths for each include of a project header."""
    root, includes = root.resolve(), []
    for source in sorted(path for component in COMPONENTS for path in (root / component).rglob("*.[ch]")):
        for delimiter, name in INCLUDE_DIRECTIVE.findall(source.read_text(encoding="utf-8")):
            is_quoted = delimiter == '"'
            search_path = [source.parent] * is_quoted + [root, root / "lib"]  # -I. -Ilib in the Makefile
            header = next((directory / name for directory in search_path if (directory / name).is_file()), None)
            if header:
                includes.append((source.relative_to(root), header.resolve().relative_to(root)))
            elif is_quoted:
                raise AssertionError(f'{source}: cannot resolve #include "{name}"')
    return includes


def find_directory_cycle(includes):
    """Returns the includes that form one cycle between directories, or [] if there is none."""
    graph = defaultdict(dict)
    for source, header in includes:
        if source.parent != header.parent:
            graph[source.parent][header.parent] = f"{source} includes {header}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]  # each directory is a dependency of the next
        return sorted(graph[dependent][dependency] for dependency, dependent in zip(cycle, cycle[1:]))
    return []


def find_cross_component_includes(includes):
    """Returns the includes of a program's header from lib or from another program."""
    return [f"{source} includes {header}" for source, header in includes if header.parts[0] not in ("lib", source.parts[0])]


class SourceTree(harness.TestCase):
    def setUp(self):
        self.includes = read_includes(harness.ROOT)
        self.assertEqual({source.parts[0] for source, _ in self.includes}, set(COMPONENTS))

    def test_directories_have_no_include_cycle(self):
        self.assertEqual(find_directory_cycle(self.includes), [])

    def test_program_headers_are_included_only_by_that_program(self):
        self.assertEqual(find_cross_component_includes(self.includes), [])


class Detectors(harness.TestCase):
    def read_planted_includes(self, headers):
        """Creates a tree in which each key of `headers` includes its value, and returns read_includes() of it."""
        root = self.create_temp_directory()
        for name, included in headers.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#include {included}\n")
        return read_includes(root)

    def test_planted_directory_cycle_is_found(self):
        headers = {"lib/a/a.h": '"b/b.h"', "lib/b/b.h": '"../c/c.h"', "lib/c/c.h": "<stdio.h>", "lib/c/c.c": '"c.h"'}
        self.assertEqual(find_directory_cycle(self.read_planted_includes(headers)), [])
        self.assertEqual(find_directory_cycle(self.read_planted_includes(headers | {"lib/c/c.c": "<a/a.h>"})),
                         ["lib/a/a.h includes lib/b/b.h", "lib/b/b.h includes lib/c/c.h", "lib/c/c.c includes lib/a/a.h"])

    def test_planted_cycle_with_nested_directory_is_found(self):
        headers = {"lib/a/a.h": '"a/x/x.h"', "lib/a/x/x.h": '"a/a.h"'}
        self.assertEqual(len(find_directory_cycle(self.read_planted_includes(headers))), 2)

    def test_planted_cross_component_includes_are_found(self):
        includes = self.read_planted_includes({"lib/a/a.h": '"stage/s.h"', "stage/s.h": '"a/a.h"',
                                               "stage/s.c": '"stage/s.h"', "load/l.c": '"stage/s.h"'})
        self.assertEqual(find_cross_component_includes(includes), ["lib/a/a.h includes stage/s.h", "load/l.c includes stage/s.h"])


if __name__ == "__main__":
    harness.main()
