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

TESTS = {
    "Numba's generated code or internals": """
        array:auto_device_const array:issue_4628 atomics:atomic_add_double* cache_hints:loads*
        cache_hints:stores* constmem:const_array* datetime:*_view_as_int64 device_func:inspect_*
        dispatcher:ambiguous_new_version dispatcher:*_config* dispatcher:get_*
        dispatcher:explicit_signatures_device_unsafe dispatcher:specialize_cache_* intrinsics:selp
        localmem:local_array localmem:n*_dtype localmem:string_dtype minmax:*
        retrieve_autoconverted_arrays:* serialize:*_callbacks_raises sm_creation:n*_dtype
        sm_creation:string_dtype sync:*_codegen transpose:transpose transpose:transpose_bool
        transpose:transpose_record warp_ops:*_const_mode_val
    """,
    "the class, the wording or the time of Numba's errors": """
        alignment:record_alignment_error array_alignment:invalid_aligments cache_hints:bad_indices
        cache_hints:unsupported_dtypes device_func:*_invalid device_func:*_disallowed
        dispatcher:explicit_signatures_ambiguous_resolution dispatcher:explicit_signatures_device
        dispatcher:explicit_signatures_mixed dispatcher:explicit_signatures_signatures
        dispatcher:explicit_signatures_strings dispatcher:explicit_signatures_tuples
        dispatcher:no_double_specialize_* dispatcher:*launch_bounds* dispatcher:*_invalid_values
        errors:* forall:forall_negative_work intrinsics:nonliteral_* localmem:invalid_*
        make_function_to_jit_function:multiply_defined_freevar
        make_function_to_jit_function:non_const_in_escapee print:too_many_args recursion:runaway
        recursion:growing_return_tuple sm:invalid_* sm_creation:invalid_*
        sm_creation:global_build_list userexc:user_exception warp_ops:*_type_validation
    """,
    "Numba's extension API, its ufuncs, or linking with C++": """
        cooperative_groups:external_cooperative_func datetime:*ufunc device_func:*declare*
        device_func:link_* enums:vectorize localmem:*struct* make_function*:with_overload
        print:bfloat16 serialize:pickling_vectorize sm:*struct* sm_creation:*struct*
    """,
    "a fault of Numba's, which they expect": "exception:raise_in_device_function",
}
"""As `topic:name`, with wildcards. These are run, and count for nothing if they fail."""

NOT_RUN = "TestLibdeviceCompilation", "_ptx", "_sm100", "test_native_cast", "test_mandel"
"""These have Numba's own compiler make PTX, so they would pass with no part for Lanewise."""
