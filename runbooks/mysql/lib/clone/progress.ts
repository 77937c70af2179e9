import type { CloneStage } from '../../../../adapters/mysql/clone.js';
import { formatDuration, formatSize } from '../../../../adapters/units.js';
import type { Progress } from '../../../kit/plan.js';

const isDone = ({ state }: CloneStage): boolean => state === 'Completed';

export const isCopying = (stages: CloneStage[]): boolean => (stages.find((stage) => !isDone(stage))?.estimate ?? 0) > 0;

export function describeStages(stages: CloneStage[]): Progress {
  const current = Math.min(stages.length, stages.filter(isDone).length + 1);
  return { text: `stage ${current} of ${stages.length}`, stages: stages.map(describeStage) };
}

function describeStage(stage: CloneStage): { text: string; fraction: number } {
  const { bytes, estimate, bytesPerSecond } = stage;
  const name = stage.name.toLowerCase();
  if (isDone(stage)) return { text: bytes > 0 ? `${name}: ${formatSize(bytes)}` : name, fraction: 1 };
  if (estimate === 0) return { text: name, fraction: 0 };
  const pace =
    bytesPerSecond > 0 && bytes < estimate
      ? `, ${formatSize(bytesPerSecond)}/s, ${formatDuration(Math.ceil((estimate - bytes) / bytesPerSecond) * 1000)} left`
      : '';
  return { text: `${name}: ${formatSize(bytes)} of ${formatSize(estimate)}${pace}`, fraction: bytes / estimate };
}
