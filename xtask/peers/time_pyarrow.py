"""Times pyarrow's CSV reader."""

from pyarrow import csv

from protocol import Answer, Request, best, serve, timed


def answer(request: Request) -> Answer:
    seconds, _ = best(request["repeats"], lambda: timed(lambda: csv.read_csv(request["file"])))
    return seconds, []


if __name__ == "__main__":
    serve(answer)
