#include "state/store/rocks/table_file.hpp"

#include "core/data/checksum.hpp"

namespace stillwell::detail::rocks {
namespace {

std::filesystem::path path_for(const Database& database, rocksdb::ColumnFamilyHandle* family) {
  return database.folder() / (family == database.log() ? "COMMIT" : "FOLD");
}

}  // namespace

TableFile::TableFile(const Database& database, rocksdb::ColumnFamilyHandle* family)
    : database_(&database),
      family_(family),
      writer_(rocksdb::EnvOptions{}, database.db().GetOptions(family), family,
              /*invalidate_page_cache=*/false) {
  // After a crash the path may be a hard link to a live table, which must not be overwritten.
  remove(database, family);
  database.check(writer_.Open(path_for(database, family)));
}

TableFile::~TableFile() {
  // If this fails, the family's next `TableFile` removes the file.
  database_->db().GetEnv()->DeleteFile(path_for(*database_, family_)).PermitUncheckedError();
}

void TableFile::put(std::string_view key, std::string_view value) {
  database_->check(writer_.Put(key, sealed_.assign(value).append(checksum(key, value))));
}

void TableFile::erase(std::string_view key) { database_->check(writer_.Delete(key)); }

void TableFile::ingest() {
  database_->check(writer_.Finish());
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  database_->check(
      database_->db().IngestExternalFile(family_, {path_for(*database_, family_)}, options));
}

void TableFile::remove(const Database& database, rocksdb::ColumnFamilyHandle* family) {
  const std::filesystem::path path = path_for(database, family);
  rocksdb::Env& files = *database.db().GetEnv();
  if (!files.FileExists(path).IsNotFound()) database.check(files.DeleteFile(path));
}

}  // namespace stillwell::detail::rocks
