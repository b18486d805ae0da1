"""Everything that is known of a source before a reading is chosen. Each part is worked out when it is first needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.sources.annotations.find import Found, find_annotations
from tfrec_cli.sources.line_ups import LineUp, find_line_ups
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.patterns import is_pattern
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tree import Lister, Tree, as_paths, fixed_folder


@dataclass(frozen=True)
class Inventory:
    tree: Tree
    inputs: Inputs
    classes: ClassTable | None  # the user's
    options: Mapping[str, Any]  # all that the user gave
    list_files: Lister

    @cached_property
    def has_patterns(self) -> bool:
        return any(map(is_pattern, (*self.tree.sources, self.inputs.masks, self.inputs.targets)))

    @cached_property
    def tables(self) -> Tables:
        """Where the answers lie beside the source, the folder above both is the dataset's, and its tables count."""
        answers = self.inputs.masks or self.inputs.targets
        top = fixed_folder(as_paths(answers)[0]) if answers else ""
        beside = fs.exists(top) and fs.parent(fs.absolute(top)) == fs.parent(self.tree.root) != self.tree.root
        return Tables(
            self.tree, self.inputs, self.options.get("group_by"), beside and fs.absolute(top) != self.tree.root
        )

    @cached_property
    def annotations(self) -> Found | None:
        return find_annotations(self.tables, self.classes)

    @cached_property
    def line_ups(self) -> list[LineUp]:
        return find_line_ups(self.tree)
