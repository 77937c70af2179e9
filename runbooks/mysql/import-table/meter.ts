import { count, formatDuration } from '../../../adapters/units.js';
import type { Progress } from '../../kit/plan.js';

/** Rows a second and time left. Passing over what an earlier attempt loaded is quick, and so is left out of both. */
export class Meter {
  private bytes = 0;
  private base = { bytes: 0, at: performance.now() };

  constructor(private readonly fileBytes: number) {}

  read(length: number): void {
    this.bytes += length;
  }

  describe(earlierRows: number, rows: number, isPassingOver: boolean): Progress {
    const [now, fraction] = [performance.now(), Math.min(1, this.bytes / this.fileBytes)];
    if (isPassingOver && rows === 0) this.base = { bytes: this.bytes, at: now };
    const loaded = count(earlierRows + rows, 'row');
    if (rows === 0) return { text: loaded, fraction };
    const seconds = (now - this.base.at) / 1000;
    const left = ((this.fileBytes - this.bytes) * seconds) / Math.max(1, this.bytes - this.base.bytes);
    const rate = count(Math.round(rows / seconds), 'row');
    return {
      text: `${loaded}, ${rate} a second, about ${formatDuration(Math.max(1, Math.round(left)) * 1000)} left`,
      fraction,
    };
  }
}
