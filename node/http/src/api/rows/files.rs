//! The routes that download a sweep: its table, one row's files, or everything.

use std::fs::File;
use std::io::Seek;

use axum::body::Body;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{TryStreamExt, stream};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{Survey, SweepReader, SweepRow};
use taskgrove_machine::program::bundle::Wanted;
use taskgrove_machine::program::{TABLE_FILE, TableRow, TableWriter};
use taskgrove_protocol::{JobId, Payload};
use tempfile::{TempDir, tempfile};
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use super::{find_sweep, unpack};
use crate::api::jobs::Id;
use crate::api::{Problem, Result, User, results};

const TAR: &str = "application/x-tar";

/// Fetch what a row of a sweep has left
///
/// It is a tar file, with the run's own under `files/`, and with `stdout` and `stderr` if those are long.
/// If a pattern of `collect` matches none of its files, the others are under `spare/`.
#[utoipa::path(
    get, path = "/jobs/{id}/rows/{row}/files", params(Id, ("row" = usize, Path, description = "Its number, from 1")),
    responses(
        (status = OK, description = "The tar file", content_type = "application/x-tar", body = String),
        (status = NO_CONTENT, description = "The row has left nothing"),
    ),
)]
pub(in crate::api) async fn row_files(
    mut user: User,
    Id(id): Id,
    Path((_, row)): Path<(String, String)>,
) -> Result<Response> {
    let job = find_sweep(id, &mut user.client).await?;
    let (reader, number) = (SweepReader::new(&job, &mut user.client).await?, row.parse().ok());
    let found = reader.find(|it, _| Some(it.number) == number, &mut user.client).await?;
    let unended = || Problem::new(StatusCode::NOT_FOUND, "no row of that number has ended");
    let result = found.and_then(|found| found.row.result).ok_or_else(unended)?;
    let body = match (result.packed_bundle(), Vec::from_iter(result.pages())) {
        (Some(bundle), _) => Body::from(bundle?),
        (None, pages) if pages.is_empty() => return Ok(StatusCode::NO_CONTENT.into_response()),
        (None, pages) => results::stream(&Payload::paged(pages), user.client).into_body(),
    };
    Ok(([(header::CONTENT_TYPE, TAR)], body).into_response())
}

/// Fetch the table of a sweep's ended rows, as `taskgrove sweep` writes it
#[utoipa::path(
    get, path = "/jobs/{id}/table", params(Id),
    responses((status = OK, description = "The table", content_type = "text/csv", body = String)),
)]
pub(in crate::api) async fn table(user: User, Id(id): Id) -> Result<Response> {
    let mut download = Download::new(id, Wanted::Streams, user.client).await?;
    while download.next_row().await?.is_some() {}
    let body = Body::from_stream(read(download.finish_table()?)?);
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response())
}

/// Fetch a sweep's ended rows as a tar file, with a folder for each that has left files, and the table
#[utoipa::path(
    get, path = "/jobs/{id}/files", params(Id),
    responses((status = OK, description = "The tar file", content_type = "application/x-tar", body = String)),
)]
pub(in crate::api) async fn files(user: User, Id(id): Id) -> Result<Response> {
    let download = Download::new(id, Wanted::Collected, user.client).await?;
    let mut archive = tar::Builder::new(tempfile()?);
    archive.follow_symlinks(false);
    let pieces = stream::try_unfold(Some((download, archive)), async |state| {
        let Some((download, archive)) = state else { return anyhow::Ok(None) };
        let (piece, state) = next_piece(download, archive).await?;
        Ok(Some((read(piece)?.err_into::<anyhow::Error>(), state)))
    });
    Ok(([(header::CONTENT_TYPE, TAR)], Body::from_stream(pieces.try_flatten())).into_response())
}

type Archive = tar::Builder<File>;

/// One row's part of the archive, or else its end. So the node's disk holds one row at a time.
async fn next_piece(
    mut download: Download,
    mut archive: Archive,
) -> anyhow::Result<(File, Option<(Download, Archive)>)> {
    while let Some((number, folder)) = download.next_row().await? {
        let Some(folder) = folder else { continue };
        let append = move || archive.append_dir_all(number.to_string(), &folder).map(|()| archive);
        let mut archive = spawn_blocking(append).await??;
        let piece = std::mem::replace(archive.get_mut(), tempfile()?);
        return Ok((piece, Some((download, archive))));
    }
    let mut table = download.finish_table()?;
    table.rewind()?;
    let append =
        move || archive.append_file(TABLE_FILE, &mut table).and_then(|()| archive.into_inner());
    Ok((spawn_blocking(append).await??, None))
}

fn read(mut file: File) -> std::io::Result<ReaderStream<tokio::fs::File>> {
    file.rewind()?;
    Ok(ReaderStream::with_capacity(file.into(), 1 << 18))
}

/// Goes through a sweep's ended rows, and writes its table on the way.
struct Download {
    client: Client,
    reader: SweepReader,
    wanted: Wanted,
    /// How many parts have been read.
    parts: usize,
    /// What is left of the last one, each row with its cells.
    rows: std::vec::IntoIter<(Vec<String>, SweepRow)>,
    table: TableWriter<File>,
    /// The file that `table` writes.
    table_file: File,
}

impl Download {
    async fn new(id: JobId, wanted: Wanted, mut client: Client) -> Result<Self> {
        let job = find_sweep(id, &mut client).await?;
        let reader = SweepReader::new(&job, &mut client).await?;
        let survey = Survey::of(&job, &reader, &mut client).await?;
        let wanted = if wanted == Wanted::Collected { survey.wanted() } else { wanted };
        let (first, table_file) = (survey.heading, tempfile()?);
        let table =
            TableWriter::new(table_file.try_clone()?, &first.header, first.delimiter, false)?;
        Ok(Self { client, reader, wanted, parts: 0, rows: Default::default(), table, table_file })
    }

    /// The next ended row's number, and the folder of what it has left.
    async fn next_row(&mut self) -> anyhow::Result<Option<(usize, Option<TempDir>)>> {
        loop {
            match self.rows.next() {
                Some((cells, SweepRow { number, result: Some(result), .. })) => {
                    let (run, files) = unpack(result, self.wanted, &mut self.client).await?;
                    let name = if self.wanted == Wanted::Streams {
                        String::new()
                    } else {
                        number.to_string()
                    };
                    let (cells, run, folder) = (&cells[..], &run, name.as_ref());
                    self.table.add(&TableRow { number, cells, run, values: None, folder })?;
                    return Ok(Some((number, files.filter(|_| run.has_folder()))));
                }
                Some(_) => {}
                None if self.parts == self.reader.parts() => return Ok(None),
                None => {
                    let part = self.reader.read(self.parts, &mut self.client).await?;
                    let cells = part.table.rows.into_iter().map(|row| row.cells);
                    self.rows = Vec::from_iter(cells.zip(part.rows)).into_iter();
                    self.parts += 1;
                }
            }
        }
    }

    fn finish_table(self) -> anyhow::Result<File> {
        self.table.finish().map(|()| self.table_file)
    }
}
