"""Search queries for the demo shop, and the expected first result of each."""

from itertools import cycle, islice

FIRST_RESULTS = {
    "wireless headphones": {"title": "Aria Wireless Headphones", "price": "$79.99"},
    "espresso machine": {"title": "Crema Espresso Machine", "price": "$1,299.00"},
    "kettle": {"title": "Gooseneck Kettle", "price": "$54.00"},
    "keyboard": {"title": "Mechanical Keyboard", "price": "$119.00"},
    "desk lamp": {"title": "Brass Desk Lamp", "price": "$88.00"},
}


def build_lookups(count: int) -> tuple[list[str], list[dict[str, str]]]:
    queries = list(islice(cycle(FIRST_RESULTS), count))
    return queries, [FIRST_RESULTS[query] for query in queries]
