import { answer } from './activities.js';
import type { Inquiry, Plan, Report, Signed } from './contract.js';

export function inquire(inquiry: Signed<Inquiry>): Promise<Plan | Report> {
  return answer(inquiry);
}
