def running_total(x):
    total = x.clone()
    for row in range(1, len(x)):
        total[row] += total[row - 1]
    return total
