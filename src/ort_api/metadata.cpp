#include "ort_api/sessions.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

template <Slot Which, std::string ModelMetadata::* Text>
void add_text(Table& table) {
  table.add<Which>(
      [](const ModelMetadata& metadata, Allocator& allocator) { return copy_for_client(metadata.*Text, allocator); });
}

}  // namespace

void add_metadata_functions(Table& table) {
  table.add<Slot::SessionGetModelMetadata>(
      [](const SessionHandle& handle) { return std::make_unique<ModelMetadata>(handle.session.metadata()); });
  table.release<Slot::ReleaseModelMetadata, ModelMetadata>();
  add_text<Slot::ModelMetadataGetProducerName, &ModelMetadata::producer_name>(table);
  add_text<Slot::ModelMetadataGetGraphName, &ModelMetadata::graph_name>(table);
  add_text<Slot::ModelMetadataGetDomain, &ModelMetadata::domain>(table);
  add_text<Slot::ModelMetadataGetDescription, &ModelMetadata::description>(table);
  add_text<Slot::ModelMetadataGetGraphDescription, &ModelMetadata::graph_description>(table);
  table.add<Slot::ModelMetadataGetVersion>([](const ModelMetadata& metadata) { return metadata.version; });
  table.add<Slot::ModelMetadataLookupCustomMetadataMap>(
      [](const ModelMetadata& metadata, Allocator& allocator, std::string_view key) {
        const auto found = metadata.properties.find(std::string(key));
        return found != metadata.properties.end() ? copy_for_client(found->second, allocator) : nullptr;
      });
  table.add<Slot::ModelMetadataGetCustomMetadataMapKeys>(
      [](const ModelMetadata& metadata, Allocator& allocator, char**& copies) {
        std::vector<std::string> keys;
        for (const auto& [key, value] : metadata.properties) keys.push_back(key);
        copies = copy_for_client(keys, allocator);
        return keys.size();
      });
}

}  // namespace loadstone::ort_api
