"""Parses other projects' headers once, instead of in every compilation."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompile(ctx, toolchain, header):
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        source_file = header.path,
        output_file = compiled.path,
        preprocessor_defines = depset(transitive = [dep[CcInfo].compilation_context.defines for dep in ctx.attr.deps]),
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        use_pic = True,
    )
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = cc_common.get_memory_inefficient_command_line(
            feature_configuration = features,
            action_name = ACTION_NAMES.cpp_compile,
            variables = variables,
        ),
        inputs = depset([header], transitive = [toolchain.all_files]),
        outputs = [compiled],
        mnemonic = "CppPrecompile",
        progress_message = "Precompiling %{label}",
    )
    return compiled

def _precompiled_headers_impl(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    includes = "".join(["#include <%s>\n" % name for name in ctx.attr.headers])

    # A source with flags of its own defines the macro, so as not to parse all of these as text.
    ctx.actions.write(header, "#ifndef COTANGENT_NO_PRECOMPILED_HEADERS\n%s#endif\n" % includes)
    files = [header]

    # Clang ties a precompiled header to the paths of one sandbox, so it reads the text.
    toolchain = find_cpp_toolchain(ctx)
    if toolchain.compiler == "gcc":
        files.append(_precompile(ctx, toolchain, header))
    return [
        DefaultInfo(files = depset([header])),
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset(files))),
    ]

precompiled_headers = rule(
    doc = "A header for `-include`. GCC takes the compiled form beside it if the flags agree.",
    implementation = _precompiled_headers_impl,
    attrs = {
        "copts": attr.string_list(doc = "Those flags of its users that change the code."),
        "deps": attr.label_list(doc = "The libraries whose macros it needs.", providers = [CcInfo]),
        "headers": attr.string_list(doc = "System headers, by the names that `#include` takes."),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
