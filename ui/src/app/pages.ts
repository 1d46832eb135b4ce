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
import type { Permission } from "@/data/caller";

export interface Destination {
  label: string;
  href: string;
  icon: LucideIcon;
  /** It is offered to those who hold this anywhere. */
  needs?: Permission;
}

export const SECTIONS: Destination[] = [
  { label: "Home", href: "/", icon: House },
  { label: "DAGs", href: "/dags", icon: Workflow, needs: "dags.read" },
  { label: "Runs", href: "/runs", icon: Activity, needs: "runs.read" },
  { label: "Tasks", href: "/tasks", icon: ListChecks, needs: "runs.read" },
  { label: "Assets", href: "/assets", icon: Boxes, needs: "assets.read" },
  { label: "Dependencies", href: "/dependencies", icon: Network, needs: "dags.read" },
  { label: "Admin", href: "/admin", icon: Settings },
];
