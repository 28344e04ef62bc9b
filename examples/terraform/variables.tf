variable "region" {
  type = string
}

variable "name" {
  description = "The name of the group and of its launch template."
  type        = string
  default     = "app"
}

variable "image_id" {
  type = string
}

variable "subnet_ids" {
  type = list(string)
}

variable "roll_flags" {
  description = "More flags for evenkeel roll, such as --canary=1."
  type        = list(string)
  default     = []
}
