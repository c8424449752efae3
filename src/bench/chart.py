"""Draws several runs of `bench` side by side, as one SVG file."""

STROKES = (
    "stroke='#3b5bdb'",
    "stroke='#e8590c' stroke-dasharray='6 4'",
    "stroke='#2b8a3e' stroke-dasharray='2 3'",
    "stroke='#862e9c' stroke-dasharray='10 3 2 3'",
)
PANELS = (
    ("mean_ms_of_due", "Mean latency of the queries due, ms"),
    ("completed", "Queries completed a second"),
    ("backlog", "Backlog"),
)


def panel(left, column, title, runs, seconds):
    top = max(1, *(row[column] for run in runs.values() for row in run.seconds[:seconds]))
    yield f"<text x='{left}' y='44' font-weight='bold'>{title}</text>"
    for step in range(3):
        y = 220 - 80 * step
        yield f"<path d='M{left} {y}h250' stroke='#ddd'/>"
        yield f"<text x='{left - 5}' y='{y + 4}' text-anchor='end'>{top * step / 2:,.0f}</text>"
        yield f"<text x='{left + 125 * step - 10}' y='238'>{seconds * step // 2} s</text>"
    for run, stroke in zip(runs.values(), STROKES):
        points = " ".join(
            f"{left + 250 * row['second'] / seconds:.0f},{220 - 160 * row[column] / top:.0f}"
            for row in run.seconds[:seconds]
        )
        yield f"<polyline points='{points}' fill='none' stroke-width='2' {stroke}/>"


def draw(path, runs, seconds):
    parts = ["<rect width='980' height='250' fill='white'/>"]
    for index, (name, stroke) in enumerate(zip(runs, STROKES)):
        left = 60 + 150 * index
        parts.append(f"<path d='M{left} 14h26' stroke-width='2' {stroke}/>")
        parts.append(f"<text x='{left + 32}' y='18'>{name}</text>")
    for index, (column, title) in enumerate(PANELS):
        parts.extend(panel(60 + 320 * index, column, title, runs, seconds))
    head = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 980 250' font-size='12' font-family='sans-serif'>"
    path.write_text("\n".join([head, *parts, "</svg>\n"]))
