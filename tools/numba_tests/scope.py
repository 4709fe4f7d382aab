"""Which of numba-cuda's tests are about the kernel language. Those not named here are."""

FILES = {
    "Numba's compiler and its extension API": """
        analysis byteflow caching compiler copy_propagate extending extending_types flow_control ir
        ir_utils launch_config_sensitive numba_interop overload ssa tracing typeconv typeinfer
        warning
    """,
    "the code that Numba generates": """
        debug debuginfo debuginfo_types fastmath inline inspect lineinfo optimization
    """,
    "linking with C++": "bfloat16_bindings cffi fp8_bindings",
    "a GPU's memory or driver": """
        cuda_array_interface cupy_bfloat16_interop device_array_capture ipc multigpu multiprocessing
        multithreads stream_api
    """,
    "ufuncs that Numba builds": """
        gufunc gufunc_scalar gufunc_scheduling vectorize vectorize_complex vectorize_decor
        vectorize_device vectorize_scalar_arg
    """,
}

TESTS = {}
