# Usage: cmake -DWEB=FOLDER -DOUTPUT=FILE.c -P embed.cmake
#
# A page that stands alone cannot import, so the modules become one script: each gets a scope of its
# own and hands out what it exports. Exported names must therefore be unique, and only main.js,
# which comes last, may use an import while it loads.

function(append_asset name text)
  string(SHA256 hash "${text}")
  string(HEX "${text}" bytes)
  string(REGEX REPLACE ".." "0x\\0," hash ${hash})
  string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
  file(APPEND ${OUTPUT} "static const unsigned char ${name}[] = {${bytes}0};\n"
                        "const struct asset asset_${name} = {(const char *)${name}, {${hash}}};\n")
endfunction()

file(GLOB_RECURSE modules ${WEB}/*.js)
list(REMOVE_ITEM modules ${WEB}/main.js)
foreach(module ${modules} ${WEB}/main.js)
  file(READ ${module} text)
  string(REGEX MATCHALL "\nexport (async function|function|class|const) [A-Za-z0-9_]+" names "${text}")
  list(TRANSFORM names REPLACE ".* " "")
  list(JOIN names ", " names)
  string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]*\";" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "const { ${names} } = (() => {\n${text}return { ${names} };\n})();\n")
endforeach()

file(GLOB_RECURSE sheets ${WEB}/*.css)
foreach(sheet ${sheets})
  file(READ ${sheet} text)
  string(APPEND style "${text}")
endforeach()

file(WRITE ${OUTPUT} "#include \"view/html/assets.h\"\n")
append_asset(script "${script}")
append_asset(style "${style}")
