import {
  Activity,
  Boxes,
  House,
  ListChecks,
  type LucideIcon,
  Network,
  Settings,
  Workflow,
} from "lucide-react";
import { ADMIN_PAGES } from "@/admin/pages";
import type { Can } from "@/data/caller";

interface Destination {
  label: string;
  href: string;
  icon: LucideIcon;
  allowed(can: Can): boolean;
}

export const SECTIONS: Destination[] = [
  { label: "Home", href: "/", icon: House, allowed: () => true },
  { label: "DAGs", href: "/dags", icon: Workflow, allowed: (can) => can("dags.read") },
  { label: "Runs", href: "/runs", icon: Activity, allowed: (can) => can("runs.read") },
  { label: "Tasks", href: "/tasks", icon: ListChecks, allowed: (can) => can("runs.read") },
  { label: "Assets", href: "/assets", icon: Boxes, allowed: (can) => can("assets.read") },
  {
    label: "Dependencies",
    href: "/dependencies",
    icon: Network,
    allowed: (can) => can("dags.read"),
  },
  {
    label: "Admin",
    href: "/admin",
    icon: Settings,
    allowed: (can) => ADMIN_PAGES.some(({ allowed }) => allowed(can)),
  },
];

export const ALL_PAGES: Destination[] = [...SECTIONS, ...ADMIN_PAGES];
