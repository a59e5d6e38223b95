"""Makes typed Python functions of an MCP server's tools and resources."""

import inspect
import keyword
import re
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..common.schema_types import Field, SchemaTypes
from ..sandbox.host_tools import HostTool
from ..sandbox.tool_interface import Interface, Source
from .mcp_client import Connection
from .mcp_results import Json, packed, text_of

# The types to which an argument is converted, as "5" is to 5. Everything else is for the server to check.
_TYPES: dict[str, TypeAdapter[Any]] = {
    "string": TypeAdapter(str),
    "integer": TypeAdapter(int),
    "number": TypeAdapter(int | float),
    "boolean": TypeAdapter(bool),
    "array": TypeAdapter(list),
    "object": TypeAdapter(dict),
}


def host_tools(connection: Connection, taken: set[str]) -> list[HostTool]:
    """Their names are new to `taken`, and are added to it."""

    def name_for(suffix: str) -> str:
        return _new_identifier(f"{connection.server.name}_{suffix}", taken)

    names = [name_for(tool["name"]) for tool in connection.tools]
    reader = name_for("read_resource") if connection.has_resources else ""
    tools = [_tool(connection, tool, name, reader) for tool, name in zip(connection.tools, names, strict=True)]
    return tools + (_resource_tools(connection, reader, name_for("list_resources")) if reader else [])


def _tool(connection: Connection, tool: Json, name: str, reader: str) -> HostTool:
    types = SchemaTypes(schema := tool["inputSchema"])
    fields = types.fields(schema)
    taken: set[str] = set()
    keys = {_new_identifier(key, taken): key for key in sorted(fields, key=lambda key: not fields[key].required)}
    parameters = [_parameter(parameter, fields[key], types) for parameter, key in keys.items()]
    if types.merged(schema).get("additionalProperties") not in (None, False):
        parameters.append(inspect.Parameter(_new_identifier("others", taken), inspect.Parameter.VAR_KEYWORD))
    remarks = [f"{each}: {remark}" for each, key in keys.items() if (remark := types.remark(fields[key].schema))]
    schemas = {key: types.merged(field.schema) for key, field in fields.items()}
    # None stands for "not given", unless the server takes it or needs a value.
    takes_none = {
        key for key, field in fields.items() if field.required or "None" in types.alternatives(field.schema, key)
    }
    signature = inspect.Signature(parameters, return_annotation=_returns(tool, types))

    async def call(*args: Any, **kwargs: Any) -> Json:
        given = signature.bind(*args, **kwargs).arguments
        arguments: Json = next((value for each, value in given.items() if each not in keys), {})
        for parameter, key in keys.items():
            if given.get(parameter) is not None:
                arguments[key] = _converted(parameter, given[parameter], schemas[key])
            elif parameter in given and key in takes_none:
                arguments[key] = None
            elif schemas[key].get("default") is not None:
                arguments[key] = schemas[key]["default"]
        result = await connection.call_tool(tool["name"], arguments)
        if result.get("isError"):
            raise RuntimeError(text_of(result["content"]))
        return packed(result["content"], result.get("structuredContent"), reader)

    call.__name__ = name
    call.__doc__ = (tool.get("description") or tool["name"]).strip()
    interface = Interface(signature, "\n".join(remarks), types.definitions())
    return HostTool(call, "search", interface=interface, with_attachments=True)


def _parameter(name: str, field: Field, types: SchemaTypes) -> inspect.Parameter:
    alternatives = types.alternatives(field.schema, name)
    default = inspect.Parameter.empty if field.required else types.merged(field.schema).get("default")
    if default is None and not {"Any", "None"} & set(alternatives):
        alternatives.append("None")
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=default, annotation=Source(" | ".join(alternatives)))


def _converted(name: str, value: Any, schema: Json) -> Any:
    try:
        return _TYPES[kind].validate_python(value) if (kind := str(schema.get("type"))) in _TYPES else value
    except ValidationError:
        raise TypeError(f"{name} should be a valid {schema['type']}, not {value!r:.200}") from None


def _returns(tool: Json, types: SchemaTypes) -> Any:
    if "outputSchema" not in tool:
        return inspect.Signature.empty
    types.switch_to(schema := tool["outputSchema"])
    fields = types.fields(schema)
    return Source(types.annotation(fields["result"].schema if list(fields) == ["result"] else schema, "result"))


def _resource_tools(connection: Connection, reader: str, lister: str) -> list[HostTool]:
    async def read(uri: str) -> Any:
        contents = await connection.read_resource(uri)
        return packed([{"type": "resource", "resource": each} for each in contents], None, reader)

    async def list_all() -> list[dict[str, Any]]:
        return await connection.list_resources()

    read.__name__, list_all.__name__ = reader, lister
    read.__doc__ = f"Read a resource of the MCP server {connection.server.name}."
    list_all.__doc__ = f"List the resources of the MCP server {connection.server.name}, each with its uri."
    return [HostTool(read, "search", with_attachments=True), HostTool(list_all, "search")]


def _new_identifier(text: str, taken: set[str]) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    name = name if name.isidentifier() else f"n{name}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    taken.add(name)
    return name
