import type { WebClient } from '@slack/web-api';

/** Files cannot be sent to a user's ID, but a message can, and its answer names the conversation. */
export async function sendFile(
  { uploads }: { uploads: WebClient },
  user: string,
  upload: { filename: string; title: string; file: Buffer },
): Promise<void> {
  const { channel = '' } = await uploads.chat.postMessage({ channel: user, text: `Here are ${upload.title}.` });
  await uploads.filesUploadV2({ channel_id: channel, ...upload });
}
