SHAPES = [{"rows": rows, "width": 8} for rows in (4, 5, 16)]
