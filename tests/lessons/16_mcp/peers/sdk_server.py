"""A server written on the official SDK. It runs in .venv-mcp."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("hotel")


class Guest(BaseModel):
    name: str


@server.tool(name="shop.find", annotations=ToolAnnotations(read_only_hint=True))
def dotted(word: str) -> str:
    """Find a word."""
    return f"dotted {word}"


@server.tool()
def shop_find(word: str) -> str:
    """Find a word."""
    return f"plain {word}"


@server.tool()
def book(guest: Guest) -> Guest:
    """Book a room."""
    raise ToolError(f"No room for {guest.name}.")


@server.tool()
def photo() -> Image:
    """Show the hotel."""
    return Image(data=b"not really a picture", format="png")


server.run()
