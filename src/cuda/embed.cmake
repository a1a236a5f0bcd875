# A script, which writes ${folder}/${kernel}.ptx as a C++ array of raw DEFLATE, in ${kernel}.inc.

set(stem ${folder}/${kernel})
file(SIZE ${stem}.ptx bytes)
file(ARCHIVE_CREATE OUTPUT ${stem}.gz PATHS ${stem}.ptx FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
# gzip has 10 bytes before the stream, with the time among them, and 8 after it.
file(SIZE ${stem}.gz size)
math(EXPR size "${size} - 18")
file(READ ${stem}.gz digits OFFSET 10 LIMIT ${size} HEX)
file(REMOVE ${stem}.gz)
string(REGEX REPLACE "(..)" "0x\\1," numbers ${digits})
file(WRITE ${stem}.inc
  "constexpr unsigned char k_${kernel}[] = {${numbers}};\nconstexpr size_t k_${kernel}_bytes = ${bytes};\n")
