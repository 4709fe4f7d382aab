"""For each kind of fix, how an author gets the same from another compiler."""

BY_HAND = {
    "accumulator": "keep the value in a variable, and store it after the loop",
    "array-bound": (
        "loop to the array's size and guard the body with the run-time bound, which keeps the array"
        " off the stack"
    ),
    "atomics": "combine the values in a variable or across the warp first, then do one atomic",
    "batch": "load into variables first, and use them afterwards",
    "block-shape": "write the block's size as a constant",
    "division": "nest two loops, so that no division or modulo is needed",
    "fission": "write one loop for each group of sums",
    "floor": "cast the operands to unsigned 32-bit integers",
    "guard": "put the condition in the loop's bounds and step",
    "interior": "test once whether every pass is in range, and give that case a loop with no guard",
    "invariant": "move it above the loop",
    "latency": "load everything into variables before the first store, or say `__restrict__` in C",
    "narrow": "give the variable and its literals a 32-bit type",
    "peel": "write the special passes outside the loop",
    "period": "shift the values along a fixed set of variables, which keeps them off the stack",
    "power": "write the product, or `sqrt`",
    "range": "count in a `while` loop with an unsigned counter",
    "reload": "pass the value from one pass to the next in a variable",
    "stack": "index the array only with constants, from loops of constant length",
    "struct": "leave the struct alone, and keep the changed field in a variable",
    "table": "declare the table `static const`, or in Python with `cuda.const.array_like`",
    "thread-bounds": "count from zero, and add the thread's offset in the body",
    "twins": "choose the operands with a conditional expression, and write the loop once",
    "unsigned": "use a signed `int`, or advance a pointer",
    "unswitch": "branch outside the loop, with a loop in each arm",
    "vector": "access the memory through a vector type, such as `float4`",
    "warp-size": "write the warp's size as a constant",
    "where": "apply the mask to the result, after the loop",
    "wide-division": "cast the operands to `unsigned`",
    "wrap": "make the indices unsigned",
}
