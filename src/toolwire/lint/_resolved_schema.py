"""A view of a schema with its references and combinators resolved."""

from toolwire._json import Json
from toolwire._schema.traversal import get_declared_types, resolve_reference

STRUCTURE_KEYWORDS = frozenset({"enum", "const", "properties", "patternProperties", "items", "prefixItems"})


class ResolvedSchema:
    """The union of `schema` and every subschema reachable through `$ref`, `anyOf`, `oneOf` and `allOf`.

    Attributes:
        branches: `schema` and those subschemas, except the ones of type null.
        keywords: The keywords that have a value in any branch.
        accepts_any_value: Whether nothing constrains the type of a value.
    """

    def __init__(self, schema: object, root: Json) -> None:
        branches, has_true_schema = _collect_branches(schema, root)
        self.branches = branches
        self.keywords = {keyword for branch in branches for keyword, value in branch.items() if value not in (None, {})}
        self.types = {name for branch in branches for name in get_declared_types(branch)} - {"null"}
        is_constrained = self.types or "not" in self.keywords or self.keywords & STRUCTURE_KEYWORDS
        self.accepts_any_value = has_true_schema or bool(branches and not is_constrained)
        descriptions = (str(branch["description"]).strip() for branch in branches if "description" in branch)
        self.description = next(descriptions, "")
        self.properties: Json = {
            name: subschema for branch in branches for name, subschema in branch.get("properties", {}).items()
        }
        self.required = {name for branch in branches for name in branch.get("required", ())}
        self.enum_values = [value for branch in branches for value in branch.get("enum", ())]

    @property
    def is_free_form_object(self) -> bool:
        """Whether it is an object with neither properties nor a schema for its values."""
        if self.types != {"object"} or self.keywords & STRUCTURE_KEYWORDS:
            return False
        return all(branch.get("additionalProperties", True) in (True, {}) for branch in self.branches)


def _collect_branches(schema: object, root: Json) -> tuple[list[Json], bool]:
    """Return the branches in document order, and whether the boolean schema `true` is one of them."""
    branches: list[Json] = []
    has_true_schema = False
    visited_ids: set[int] = set()
    stack = [schema]
    while stack:
        branch = stack.pop()
        has_true_schema |= branch is True
        if not isinstance(branch, dict) or id(branch) in visited_ids or branch.get("type") == "null":
            continue
        visited_ids.add(id(branch))
        branches.append(branch)
        subschemas = [subschema for keyword in ("anyOf", "oneOf", "allOf") for subschema in branch.get(keyword, ())]
        if "$ref" in branch:
            subschemas.append(resolve_reference(branch["$ref"], root))
        stack += reversed(subschemas)
    return branches, has_true_schema
