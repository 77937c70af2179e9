/** Saving the list of a buffer pool's pages before a restart, and reading them in again after it. */
import type { Changer, Reader } from './connection.js';

export interface Transfer {
  state: 'not-started' | 'under-way' | 'completed' | 'failed';
  text: string;
}

export async function readTransfer(reader: Reader, what: 'dump' | 'load'): Promise<Transfer> {
  const [row] = await reader.query<{ Value: string }>('SHOW GLOBAL STATUS LIKE ?', [
    `Innodb_buffer_pool_${what}_status`,
  ]);
  const text = row?.Value ?? '';
  if (text === '' || /not started/i.test(text)) return { state: 'not-started', text };
  if (/completed/i.test(text)) return { state: 'completed', text };
  return { state: /^(dumping|loading|loaded)/i.test(text) ? 'under-way' : 'failed', text };
}

export const startTransfer = (member: Changer, what: 'dump' | 'load'): Promise<void> =>
  member.change(`SET GLOBAL innodb_buffer_pool_${what}_now = ON`);
