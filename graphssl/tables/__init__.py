"""Tables in and out: pandas, Polars and pyarrow, none of which is imported until one is met."""
