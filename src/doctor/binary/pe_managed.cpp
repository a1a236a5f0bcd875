// The layout is in ECMA-335, partition II, sections 22, 24 and 25.
#include <array>
#include <bit>
#include <initializer_list>

#include "doctor/binary/pe_image.h"

namespace loadstone::doctor {
namespace {

enum MetadataTable {
  kModule,
  kTypeRef,
  kTypeDef,
  kField = 4,
  kMethod = 6,
  kParam = 8,
  kInterfaceImpl,
  kMemberRef,
  kDeclSecurity = 14,
  kStandAloneSig = 17,
  kEvent = 20,
  kProperty = 23,
  kModuleRef = 26,
  kTypeSpec,
  kImplMap,
  kAssembly = 32,
  kAssemblyRef = 35,
  kFile = 38,
  kExportedType,
  kManifestResourceTable,
  kGenericParam = 42,
  kMethodSpec,
  kGenericConstraint,
};

// The rows of a table start where those of the one before end, and a column's width depends on what it indexes.
struct MetadataLayout {
  std::array<uint64_t, 64> rows{};
  int string = 2;
  int guid = 2;
  int blob = 2;

  int index(std::initializer_list<MetadataTable> tables, int tag_bits = 0) const {
    for (const MetadataTable table : tables) {
      if (rows[table] >= uint64_t{1} << (16 - tag_bits)) return 4;
    }
    return 2;
  }

  int member_forwarded() const { return index({kField, kMethod}, 1); }

  std::array<int, kImplMap + 1> row_sizes() const {
    const int type = index({kTypeDef});
    const int field = index({kField});
    const int method = index({kMethod});
    const int any_type = index({kTypeDef, kTypeRef, kTypeSpec}, 2);
    const int any_method = index({kMethod, kMemberRef}, 1);
    const int attribute_owner = index({kMethod,
                                       kField,
                                       kTypeRef,
                                       kTypeDef,
                                       kParam,
                                       kInterfaceImpl,
                                       kMemberRef,
                                       kModule,
                                       kDeclSecurity,
                                       kProperty,
                                       kEvent,
                                       kStandAloneSig,
                                       kModuleRef,
                                       kTypeSpec,
                                       kAssembly,
                                       kAssemblyRef,
                                       kFile,
                                       kExportedType,
                                       kManifestResourceTable,
                                       kGenericParam,
                                       kGenericConstraint,
                                       kMethodSpec},
                                      5);
    return {
        2 + string + 3 * guid,                                                           // Module
        index({kModule, kModuleRef, kAssemblyRef, kTypeRef}, 2) + 2 * string,            // TypeRef
        4 + 2 * string + any_type + field + method,                                      // TypeDef
        field,                                                                           // FieldPtr
        2 + string + blob,                                                               // Field
        method,                                                                          // MethodPtr
        8 + string + blob + index({kParam}),                                             // MethodDef
        index({kParam}),                                                                 // ParamPtr
        4 + string,                                                                      // Param
        type + any_type,                                                                 // InterfaceImpl
        index({kTypeDef, kTypeRef, kModuleRef, kMethod, kTypeSpec}, 3) + string + blob,  // MemberRef
        2 + index({kField, kParam, kProperty}, 2) + blob,                                // Constant
        attribute_owner + index({kMethod, kMemberRef}, 3) + blob,                        // CustomAttribute
        index({kField, kParam}, 1) + blob,                                               // FieldMarshal
        2 + index({kTypeDef, kMethod, kAssembly}, 2) + blob,                             // DeclSecurity
        6 + type,                                                                        // ClassLayout
        4 + field,                                                                       // FieldLayout
        blob,                                                                            // StandAloneSig
        type + index({kEvent}),                                                          // EventMap
        index({kEvent}),                                                                 // EventPtr
        2 + string + any_type,                                                           // Event
        type + index({kProperty}),                                                       // PropertyMap
        index({kProperty}),                                                              // PropertyPtr
        2 + string + blob,                                                               // Property
        2 + method + index({kEvent, kProperty}, 1),                                      // MethodSemantics
        type + 2 * any_method,                                                           // MethodImpl
        string,                                                                          // ModuleRef
        blob,                                                                            // TypeSpec
        2 + member_forwarded() + string + index({kModuleRef}),                           // ImplMap
    };
  }
};

// 0 if there is no such stream.
uint64_t find_stream(Bytes& bytes, uint64_t root, std::string_view wanted) {
  uint64_t at = root + 16 + bytes.u32(root + 12) + 4;
  for (int left = bytes.u16(at - 2); left > 0; --left) {
    const std::string name = bytes.c_string(at + 8);
    if (name == wanted) return root + bytes.u32(at);
    at += 8 + (name.size() + 4) / 4 * 4;
  }
  return 0;
}

void read_invokes(Bytes& bytes, uint64_t root, std::vector<PlatformInvoke>& invokes) {
  if (!bytes.has_at(root, "BSJB")) return;
  const uint64_t strings = find_stream(bytes, root, "#Strings");
  const uint64_t tables = find_stream(bytes, root, "#~");
  if (strings == 0 || tables == 0) return;

  const uint8_t wide = bytes.u8(tables + 6);
  MetadataLayout layout{.string = wide & 1 ? 4 : 2, .guid = wide & 2 ? 4 : 2, .blob = wide & 4 ? 4 : 2};
  uint64_t at = tables + 24;
  for (uint64_t present = bytes.u64(tables + 8); present != 0; present &= present - 1, at += 4) {
    layout.rows[std::countr_zero(present)] = bytes.u32(at);
  }
  const auto sizes = layout.row_sizes();
  uint64_t libraries = 0;
  for (int table = 0; table < kImplMap; ++table) {
    if (table == kModuleRef) libraries = at;
    at += layout.rows[table] * sizes[table];
  }
  const auto string_at = [&](uint64_t column) { return bytes.c_string(strings + bytes.number(column, layout.string)); };
  for (uint64_t row = 0; row < std::min<uint64_t>(layout.rows[kImplMap], 100'000); ++row, at += sizes[kImplMap]) {
    const uint64_t name = at + 2 + layout.member_forwarded();
    const uint64_t library = bytes.number(name + layout.string, layout.index({kModuleRef}));
    if (library == 0 || library > layout.rows[kModuleRef]) continue;
    invokes.push_back({string_at(libraries + (library - 1) * sizes[kModuleRef]), string_at(name)});
  }
}

}  // namespace

void read_pe_managed(const PeImage& image, Binary& binary) {
  const uint32_t address = image.address_of(PeImage::Table::Clr);
  if (address == 0) return;
  const uint64_t header = image.offset_of(address);
  const uint32_t flags = image.bytes.u32(header + 16);
  const bool only_il = (flags & 0x1) != 0;
  const bool requires_32_bit = (flags & 0x2) != 0;
  const bool prefers_32_bit = (flags & 0x20000) != 0;
  binary.managed = {.any_cpu = only_il && binary.architecture == Architecture::X86 && requires_32_bit == prefers_32_bit,
                    .prefers_32_bit = prefers_32_bit};
  read_invokes(image.bytes, image.offset_of(image.bytes.u32(header + 8)), binary.managed->invokes);
}

}  // namespace loadstone::doctor
