"""Tables as CSV."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.csv


def to_csv(frame: pd.DataFrame, header: bool = True) -> bytes:
    """
    >>> to_csv(pd.DataFrame({"id": ["007"], "a,b": [0.5]}))
    b'id,"a,b"\\n007,0.5\\n'
    """
    table = pa.table([pa.array(column) for _, column in frame.items()], names=list(frame))
    body = io.BytesIO()
    try:  # Arrow is ten times as fast as pandas, but quotes every text or none
        pyarrow.csv.write_csv(
            table, body, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )
    except pa.ArrowInvalid:
        body = io.BytesIO()
        pyarrow.csv.write_csv(table, body, pyarrow.csv.WriteOptions(include_header=False))
    names = frame.iloc[:0].to_csv(index=False, header=header, lineterminator="\n")
    return names.encode() + body.getvalue()
