# The other checks here build twill again, or need more tools: `./dev package --ci` and `./dev abi`
# run them.
twill_add_check(packaging/exports
    COMMAND ${twill_SOURCE_DIR}/scripts/lint/exports.sh ${twill_BINARY_DIR}/lib)
