//! Takes screenshots, hiding the elements that display a secret.

use std::path::PathBuf;

use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotParams, CaptureScreenshotReturns, Viewport,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;
use super::error::{ActionError, BrowserError};
use super::state::Frame;
use super::step::{StepExecutor, ignore_stale};
use crate::effects::{Payload, SecretTemplate, Target};
use crate::util::files;

/// A rectangle relative to the top left of the page.
#[derive(Serialize, Deserialize)]
struct PageRect {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl StepExecutor<'_> {
    pub async fn take_screenshot(
        &self,
        target: Option<&Target<SecretTemplate>>,
        full_page: bool,
    ) -> Result<Payload, ActionError> {
        let image = self.retry_until_actionable(async || {
            let (main_document, area) = match target {
                Some(target) => {
                    let resolved = self.resolve_target(target).await?;
                    let mut area: PageRect =
                        resolved.document.call_agent("getClip", json!([resolved.target])).await?;
                    for document in &resolved.ancestors {
                        area = document.call_agent("toParentClip", json!([area])).await?;
                    }
                    (resolved.main_document().clone(), Some(area))
                }
                None => {
                    let main_document = self.get_main_document().await?;
                    let page = main_document.call_agent("getClip", json!([Value::Null])).await?;
                    (main_document, full_page.then_some(page))
                }
            };
            self.capture_image(main_document, area).await
        });
        image.await.map(Payload::new)
    }

    pub async fn save_failure_screenshot(&self) -> Result<PathBuf, ActionError> {
        let main_document = self.chromium.get_document(&self.get_active_page()?).await?;
        let image = self.capture_image(main_document, None).await?;
        let options = &self.browser.options;
        let segments = self.context.step.split(['/', '[', ']']).filter(|word| !word.is_empty());
        let step = segments.collect::<Vec<_>>().join("-");
        let path = options.output_directory.join(format!("{}-{step}.png", options.run_id));
        files::create_ignored_directory(&options.output_directory)?;
        files::write_atomically(&path, 0o666, |file| file.write_all(&image))?;
        Ok(path)
    }

    async fn capture_image(
        &self,
        main_document: Document<'_>,
        area: Option<PageRect>,
    ) -> Result<Vec<u8>, ActionError> {
        let capture = CaptureScreenshotParams {
            capture_beyond_viewport: Some(area.is_some()),
            clip: area.map(|PageRect { x, y, width, height }| Viewport {
                x,
                y,
                width,
                height,
                scale: 1.0,
            }),
            ..Default::default()
        };
        let mut documents = Vec::new();
        // A frame displays its old document until the next one is committed.
        let has_document =
            |frame: &Frame| frame.navigation.is_none() || !frame.loader_id.is_empty();
        for frame in self.find_subframes(&main_document.frame, has_document) {
            let mask_frame = async || {
                self.mask_secrets(self.chromium.get_document(&frame).await?).await.map(Some)
            };
            documents.extend(match mask_frame().await {
                // The frame has just navigated or been removed.
                Err(ActionError::Stale(_)) => ignore_stale(mask_frame().await)?,
                document => document?,
            });
        }
        let response = main_document.run_until_replaced(async {
            self.mask_secrets(main_document.clone()).await?;
            self.chromium
                .connection
                .call::<CaptureScreenshotReturns, _>(&main_document.session, capture)
                .await
        });
        let response = response.await;
        documents.push(main_document);
        for document in &documents {
            ignore_stale(document.call_agent_now::<()>("unmask", json!([])).await)?;
        }
        let image = data_encoding::BASE64.decode(response?.data.as_ref());
        image.map_err(|_| BrowserError::InvalidScreenshot.into())
    }

    /// Checks the texts of `document` in this process, so that no secret is sent to a page that
    /// lacks it.
    async fn mask_secrets<'d>(&self, document: Document<'d>) -> Result<Document<'d>, ActionError> {
        let texts: Vec<String> = document.call_agent_now("collectTexts", json!([])).await?;
        let contains_secret =
            |index: &usize| self.browser.vault.redact_message(&texts[*index]) != texts[*index];
        let indices: Vec<_> = (0..texts.len()).filter(contains_secret).collect();
        document.call_agent_now("mask", json!([indices])).await.map(|()| document)
    }
}
