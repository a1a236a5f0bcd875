#include "kernels/image_files.h"

#include "base/copy.h"
#include "base/format.h"
#include "base/limits.h"
#include "base/strings.h"

#define WUFFS_IMPLEMENTATION
#define WUFFS_CONFIG__STATIC_FUNCTIONS
#define WUFFS_CONFIG__AVOID_CPU_ARCH
#define WUFFS_CONFIG__DST_PIXEL_FORMAT__ENABLE_ALLOWLIST
#define WUFFS_CONFIG__DST_PIXEL_FORMAT__ALLOW_RGBA_NONPREMUL
#define WUFFS_CONFIG__MODULES
#define WUFFS_CONFIG__MODULE__ADLER32
#define WUFFS_CONFIG__MODULE__BASE__CORE
#define WUFFS_CONFIG__MODULE__BASE__INTERFACES
#define WUFFS_CONFIG__MODULE__BASE__PIXCONV
#define WUFFS_CONFIG__MODULE__BMP
#define WUFFS_CONFIG__MODULE__CRC32
#define WUFFS_CONFIG__MODULE__DEFLATE
#define WUFFS_CONFIG__MODULE__JPEG
#define WUFFS_CONFIG__MODULE__NETPBM
#define WUFFS_CONFIG__MODULE__PNG
#define WUFFS_CONFIG__MODULE__VP8
#define WUFFS_CONFIG__MODULE__WEBP
#define WUFFS_CONFIG__MODULE__ZLIB
#include <wuffs-unsupported-snapshot.c>  // NOLINT(bugprone-suspicious-include): the library is this one file.

namespace loadstone::kernels {
namespace {

constexpr int64_t kRgba = 4;

Tensor no_image() { return Tensor(ElementType::Uint8, {0, 0, kRgba}); }

[[noreturn]] void refuse_image(std::string_view what) {
  fail_argument("the image is {}, which Loadstone cannot decode. Convert it to PNG or JPEG.", what);
}

Tensor zeroed_bytes(Shape shape) {
  Tensor bytes(ElementType::Uint8, std::move(shape));
  fill_with_zeros(bytes);
  return bytes;
}

// The decoder gets the file in pieces, so that a run can be cancelled between them. False means that it is damaged.
bool finish_step(wuffs_base__io_buffer& source, const Threads& threads, FunctionRef<wuffs_base__status()> step) {
  constexpr size_t kPiece = size_t{32} << 10;
  wuffs_base__status status = step();
  while (status.repr == wuffs_base__suspension__short_read && !source.meta.closed) {
    threads.throw_if_cancelled();
    source.meta.wi = std::min(source.meta.wi + kPiece, source.data.len);
    source.meta.closed = source.meta.wi == source.data.len;
    status = step();
  }
  if (!status.is_ok() && contains(status.message(), "unsupported"))
    refuse_image(message("of a rare kind ({})", status.message()));
  return status.is_ok();
}

template <class Decoder>
Tensor decode_with(std::span<const uint8_t> file, const Threads& threads) {
  Tensor state = zeroed_bytes({sizeof(Decoder)});
  auto* decoder = state.data<Decoder>();
  wuffs_base__io_buffer source = wuffs_base__ptr_u8__reader(const_cast<uint8_t*>(file.data()), file.size(), false);
  source.meta.wi = 0;
  wuffs_base__image_config image = {};
  if (!decoder->initialize(sizeof(Decoder), WUFFS_VERSION, WUFFS_INITIALIZE__ALREADY_ZEROED).is_ok() ||
      !finish_step(source, threads, [&] { return decoder->decode_image_config(&image, &source); }))
    return no_image();

  const uint32_t width = image.pixcfg.width();
  const uint32_t height = image.pixcfg.height();
  if (width == 0 || height == 0) return no_image();
  if (uint64_t{width} * height > limits::kImagePixels)
    fail_argument("the image has {} by {} pixels, which is more than the limit of {}.", width, height,
                  limits::kImagePixels);
  Tensor pixels = zeroed_bytes({height, width, kRgba});
  Tensor work = zeroed_bytes({static_cast<int64_t>(decoder->workbuf_len().max_incl)});
  const auto slice_of = [](Tensor& bytes) {
    return wuffs_base__make_slice_u8(bytes.data<uint8_t>(), bytes.byte_size());
  };
  image.pixcfg.set(WUFFS_BASE__PIXEL_FORMAT__RGBA_NONPREMUL, WUFFS_BASE__PIXEL_SUBSAMPLING__NONE, width, height);
  wuffs_base__pixel_buffer target = {};
  const auto decode = [&] {
    return decoder->decode_frame(&target, &source, WUFFS_BASE__PIXEL_BLEND__SRC, slice_of(work), nullptr);
  };
  return target.set_from_slice(&image.pixcfg, slice_of(pixels)).is_ok() && finish_step(source, threads, decode)
             ? pixels
             : no_image();
}

}  // namespace

Tensor decode_image(std::span<const uint8_t> file, const Threads& threads) {
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  if (bytes.starts_with("BM")) return decode_with<wuffs_bmp__decoder>(file, threads);
  if (bytes.starts_with("\xFF\xD8")) return decode_with<wuffs_jpeg__decoder>(file, threads);
  if (bytes.starts_with("\x89PNG")) return decode_with<wuffs_png__decoder>(file, threads);
  if (matches(bytes.substr(0, 2), "P#")) return decode_with<wuffs_netpbm__decoder>(file, threads);
  if (matches(bytes.substr(0, 16), "RIFF????WEBPVP8L")) return decode_with<wuffs_webp__decoder>(file, threads);
  // Wuffs accepts a lossy one, and gives a placeholder.
  if (matches(bytes.substr(0, 12), "RIFF????WEBP")) refuse_image("a lossy or extended WebP");
  if (bytes.starts_with("II*") || bytes.starts_with(std::string_view("MM\0*", 4))) refuse_image("a TIFF");
  if (matches(bytes.substr(0, 8), "????jP  ") || bytes.starts_with("\xFF\x4F\xFF\x51")) refuse_image("a JPEG 2000");
  if (bytes.starts_with("GIF8")) refuse_image("a GIF");
  return no_image();
}

}  // namespace loadstone::kernels
