"""An MCP server on standard input that follows a JSON plan, and so can be as odd as servers are.

A call returns the result that the plan has for that tool or, with none, the JSON text of its arguments.
"""

import json
import sys

plan = json.loads(sys.argv[1])


def answer(method, params):
    if method == "initialize":
        offers = plan.get("offers", {"tools": {}})
        about = {"name": "raw", "version": "1"}
        return {"result": {"protocolVersion": params["protocolVersion"], "capabilities": offers, "serverInfo": about}}
    if method == "tools/list" and "tools" in plan:
        page = int(params.get("cursor", 0))
        name, schema = list(plan["tools"].items())[page]
        more = {"nextCursor": str(page + 1)} if page + 1 < len(plan["tools"]) else {}
        return {"result": {"tools": [{"name": name, "inputSchema": schema}], **more}}
    if method == "tools/call":
        if params["name"] == "crash":
            sys.exit("MemoryError: it is full")
        echo = {"content": [{"type": "text", "text": json.dumps(params["arguments"])}]}
        return {"result": plan.get("results", {}).get(params["name"], echo)}
    return {"error": {"code": -32601, "message": "Method not found"}}


sys.stdout.buffer.write(b"A greeting that is not JSON, nor UTF-8: \xff\n")
for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
