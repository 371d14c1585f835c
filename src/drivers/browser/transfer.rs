//! Implements `upload` and `download`.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use chromiumoxide::cdp::browser_protocol::page::SetInterceptFileChooserDialogParams;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::events::cancel_download;
use super::state::{DownloadState, FileChooser};
use super::step::{StepExecutor, ignore_stale};
use crate::effects::{Payload, SecretTemplate, Target};
use crate::util::limits::MIB;

/// A larger download is stored in a file.
const MAX_IN_MEMORY_BYTES: u64 = 8 * MIB;

impl StepExecutor<'_> {
    pub async fn upload(
        &self,
        target: &Target<SecretTemplate>,
        files: Vec<(&SecretTemplate, &Payload)>,
    ) -> Result<(), ActionError> {
        let paths = files.iter().map(|(path, content)| self.stage_upload(path, content));
        let params = SetFileInputFilesParams::new(paths.collect::<Result<_, _>>()?);
        let sizes: Vec<_> = files.iter().map(|(_, content)| content.size()).collect();
        self.check_files_readable(&params, &sizes).await?;
        let (resolved, is_input) =
            self.call_agent_on_target(target, "isFileInput", Value::Null).await?;
        let document = &resolved.document;
        let (session, params, allows_multiple) = if is_input {
            let params = SetFileInputFilesParams {
                object_id: Some(document.get_element_object_id(0).await?.into()),
                ..params
            };
            (
                document.session.clone(),
                params,
                document.call_agent("acceptsMultipleFiles", json!([])).await?,
            )
        } else {
            let chooser = self.open_file_chooser(target, document).await?;
            let backend_node_id = Some(BackendNodeId::new(chooser.node_id));
            (
                chooser.session,
                SetFileInputFilesParams { backend_node_id, ..params },
                chooser.allows_multiple,
            )
        };
        if files.len() > 1 && !allows_multiple {
            return Err(BrowserError::TooManyUploadFiles.into());
        }
        self.mark_input();
        self.chromium.connection.execute(&session, params).await?;
        self.wait_for_input_result(document).await.map(drop)
    }

    /// Copies `content` for the browser. The copy is kept until the run ends, since the browser
    /// reads it only when the form is submitted.
    fn stage_upload(
        &self,
        path: &SecretTemplate,
        content: &Payload,
    ) -> Result<String, ActionError> {
        let directory =
            self.chromium.temp_directory.join(content.digest.to_string().replace(':', "-"));
        let copy =
            directory.join(Path::new(path.as_encoded()).file_name().unwrap_or("file".as_ref()));
        if !copy.exists() {
            fs::create_dir_all(directory)?;
            let mut partial = NamedTempFile::new_in(&self.chromium.temp_directory)?;
            io::copy(&mut content.reader()?, &mut partial)?;
            partial.persist(&copy).map_err(io::Error::from)?;
        }
        Ok(copy.to_string_lossy().into_owned())
    }

    /// Checks that the browser can read the files, since it would otherwise upload them as empty.
    async fn check_files_readable(
        &self,
        params: &SetFileInputFilesParams,
        expected_sizes: &[u64],
    ) -> Result<(), ActionError> {
        let actual_sizes = self.retry_until_actionable(async || {
            let main_document = self.get_main_document().await?;
            main_document.call_agent::<()>("createDetachedFileInput", json!([])).await?;
            let params = SetFileInputFilesParams {
                object_id: Some(main_document.get_element_object_id(0).await?.into()),
                ..params.clone()
            };
            self.chromium.connection.execute(&main_document.session, params).await?;
            main_document.call_agent::<Vec<u64>>("getFileSizes", json!([])).await
        });
        let reason = if self.chromium.is_attached {
            BrowserError::TempDirectoryNotShared
        } else {
            BrowserError::UploadUnreadable
        };
        if actual_sizes.await? == expected_sizes { Ok(()) } else { Err(reason.into()) }
    }

    async fn open_file_chooser(
        &self,
        target: &Target<SecretTemplate>,
        document: &Document<'_>,
    ) -> Result<FileChooser, ActionError> {
        let intercept = SetInterceptFileChooserDialogParams::new(true);
        ignore_stale(self.chromium.connection.execute(&document.session, intercept).await)?;
        self.update_tab(|tab| tab.file_chooser = None);
        self.click(target, "click").await?;
        self.wait_for_tab_state(BrowserError::FileChooserNotOpened, |tab| tab.file_chooser.clone())
            .await
    }

    pub async fn download(&self, target: &Target<SecretTemplate>) -> Result<Payload, ActionError> {
        let limit = self.browser.options.limits.download_mib;
        let create_limit_error =
            || ActionError::limit_exceeded("the download", "download_mib", limit);
        let is_within_limit = |bytes| bytes <= limit.saturating_mul(MIB);
        self.update_tab(|tab| tab.download = DownloadState::Expected);
        self.click(target, "click").await?;
        let has_started = |download: &DownloadState| !matches!(download, DownloadState::Expected);
        self.wait_for_tab_state(BrowserError::DownloadNotStarted, |tab| {
            has_started(&tab.download).then_some(())
        })
        .await?;
        let completion =
            self.wait_for_tab_state(BrowserError::DownloadPending, |tab| match &tab.download {
                DownloadState::Running { bytes, .. } => {
                    self.deadline.record_download_progress(*bytes);
                    (!is_within_limit(*bytes)).then(|| Err(create_limit_error()))
                }
                DownloadState::Complete { guid } => {
                    Some(Ok(self.chromium.temp_directory.join(guid)))
                }
                _ => Some(Err(BrowserError::DownloadInterrupted.into())),
            });
        let path = completion.await??;
        self.reset_download();
        let size = match File::open(&path) {
            Err(_) if self.chromium.is_attached => {
                return Err(BrowserError::TempDirectoryNotShared.into());
            }
            file => file?.metadata()?.len(),
        };
        if !is_within_limit(size) {
            return Err(create_limit_error());
        }
        let temp_file = self.create_download_file()?;
        match fs::rename(&path, &temp_file) {
            // The directory of a confined browser is under the home directory.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                fs::copy(&path, &temp_file)?;
                fs::remove_file(path)?;
            }
            result => result?,
        }
        let payload = create_payload(temp_file)?;
        if size >= MIB {
            // Hashing a large file takes seconds, which must not count against the page's timeout.
            self.deadline.restart();
        }
        Ok(payload)
    }

    pub fn reset_download(&self) {
        if let Some(DownloadState::Running { guid, .. }) =
            self.update_tab(|tab| std::mem::take(&mut tab.download))
        {
            cancel_download(&self.chromium.state.borrow(), &self.chromium.connection, guid);
        }
    }

    /// Creates the file outside the browser's temporary directory, since a payload outlives that.
    pub fn create_download_file(&self) -> io::Result<NamedTempFile> {
        let directory = self.browser.options.client.environment.temp_directory();
        NamedTempFile::with_prefix_in("browserflow-download-", directory)
    }
}

pub fn create_payload(file: NamedTempFile) -> io::Result<Payload> {
    match fs::metadata(&file)?.len() {
        ..=MAX_IN_MEMORY_BYTES => fs::read(&file).map(Payload::new),
        _ => Payload::from_file(file.into_temp_path()),
    }
}
