"""A small MCP server for the other examples. It uses the stdio transport."""

from base64 import b64decode

from mcp.server.mcpserver import Image, MCPServer

server = MCPServer("warehouse", log_level="WARNING")
STOCK = {"A1": 7, "B2": 0}
PIXEL_PNG = b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC")


@server.tool()
def check_stock(sku: str) -> int:
    """Count the units of a product in stock. Use it when asked how many there are."""
    return STOCK.get(sku, 0)


@server.tool()
def get_photo(sku: str) -> Image:
    """Get a photo of a product. Use it to see what the product looks like."""
    return Image(data=PIXEL_PNG, format="png")


@server.tool()
def reserve(sku: str, units: int) -> str:
    """Reserve units of a product. Use it once the customer has chosen."""
    return f"Reserved {units} of {sku}."


if __name__ == "__main__":
    server.run()
