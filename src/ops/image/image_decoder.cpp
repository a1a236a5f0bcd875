#include "kernels/image_files.h"
#include "ops/families.h"

namespace loadstone {
namespace {

// As the standard says, a file that is damaged or no image gives an empty one. Alpha is dropped.
class ImageDecoder final : public DynamicOperator {
 public:
  explicit ImageDecoder(const Node& node)
      : format_(node.attributes.choice<PixelFormat>("pixel_format", {"RGB", "BGR", "Grayscale"})) {}

  void run(DynamicContext& context) const override {
    const Tensor rgba = kernels::decode_image(context.input(0).tensor().elements<uint8_t>(), context.threads());
    Tensor image = context.new_tensor(ElementType::Uint8,
                                      {rgba.shape()[0], rgba.shape()[1], format_ == PixelFormat::Gray ? 1 : 3});
    auto* target = image.data<uint8_t>();
    for (std::span pixel = rgba.elements<uint8_t>(); !pixel.empty(); pixel = pixel.subspan(4)) {
      if (format_ == PixelFormat::Gray) {
        // The weights of BT.601, in 16 bits.
        *target++ = static_cast<uint8_t>((19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 0x8000) >> 16);
      } else {
        for (int channel = 0; channel < 3; ++channel)
          *target++ = pixel[format_ == PixelFormat::Bgr ? 2 - channel : channel];
      }
    }
    context.set_output(0, std::move(image));
  }

 private:
  enum class PixelFormat { Rgb, Bgr, Gray };

  PixelFormat format_;
};

}  // namespace

void register_image_decoder(Registry& registry) {
  registry.add<ImageDecoder>("ImageDecoder").since(20).attributes({"pixel_format"});
}

}  // namespace loadstone
